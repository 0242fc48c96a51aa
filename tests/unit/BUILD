cc_library(
    name = "watched_device",
    testonly = True,
    hdrs = ["watched_device.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//gpu/device"],
)

# These need no gRPC, which ThreadSanitizer cannot see into.
cc_library(
    name = "runtime_tests",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = ["client_test.cc"],
    ),
    hdrs = ["on_each_device.h"],
    deps = [
        ":watched_device",
        "//gpu/device:discovery",
        "//gpu/ops",
        "//gpu/schedule",
        "//gpu/store",
        "//server/limits",
        "@env//:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "unit",
    srcs = ["client_test.cc"],
    dynamic_deps = ["//gpu:shared"],
    visibility = ["//:__pkg__"],
    deps = [
        ":runtime_tests",
        "//client",
        "//client/fleet",
        "//server/process",
    ],
)

cc_test(
    name = "runtime",
    dynamic_deps = ["//gpu:shared"],
    # For --config=tsan. Otherwise, :unit runs them.
    tags = ["manual"],
    deps = [":runtime_tests"],
)
