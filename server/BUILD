cc_binary(
    name = "gpulaned",
    srcs = ["main.cc"],
    dynamic_deps = ["//gpu:shared"],
    malloc = "@env//:tcmalloc",
    visibility = ["//visibility:public"],
    deps = ["//server/process"],
)
