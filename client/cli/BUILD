cc_binary(
    name = "gpulane",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        "//client/cli/commands",
        "//client/cli/output",
    ],
)
