load("//bazel:joined.bzl", "joined_library")

cc_library(
    name = "watched_device",
    testonly = True,
    hdrs = ["watched_device.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//gpu/device"],
)

# These make RPCs, or only read the contract.
RPC_TESTS = [
    "client_test.cc",
    "exit_test.cc",
    "tables_test.cc",
]

# These make no RPC, since ThreadSanitizer cannot see into gRPC.
joined_library(
    name = "runtime_tests",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = RPC_TESTS,
    ),
    hdrs = [
        "collector.h",
        "on_each_device.h",
        "plan_maker.h",
    ],
    deps = [
        ":watched_device",
        "//client/transport",
        "//gpu/device:discovery",
        "//gpu/device/cpu",
        "//gpu/ops",
        "//gpu/ops/convolve:cuda_host",
        "//gpu/plan",
        "//gpu/schedule",
        "//gpu/store",
        "//server/limits",
        "//server/rpc/exchange",
        "@env//:gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "unit",
    srcs = RPC_TESTS,
    dynamic_deps = ["//gpu:shared"],
    visibility = ["//:__pkg__"],
    deps = [
        ":runtime_tests",
        "//client",
        "//client/fleet",
        "//client/rpc",
        "//gpu/array",
        "//gpu/ops",
        "//proto:messages",
        "//server/process",
        "@env//:crypto",
    ],
)

cc_test(
    name = "runtime",
    dynamic_deps = ["//gpu:shared"],
    # For --config=tsan. Otherwise, :unit runs them.
    tags = ["manual"],
    deps = [":runtime_tests"],
)
