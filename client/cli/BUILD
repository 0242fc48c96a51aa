cc_binary(
    name = "gpulane",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//base:process",
        "//client/cli/commands",
        "//client/cli/output",
    ],
)
