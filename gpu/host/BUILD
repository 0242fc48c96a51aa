cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    visibility = ["//gpu:users"],
    deps = [
        "//base:mutex",
        "//gpu/array",
    ],
    alwayslink = True,
)
