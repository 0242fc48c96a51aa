cc_test(
    name = "unit",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    dynamic_deps = ["//gpu:shared"],
    visibility = ["//:__pkg__"],
    deps = [
        "//client",
        "//gpu/device:discovery",
        "//server:daemon",
        "@env//:gtest",
    ],
)
