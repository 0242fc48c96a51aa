load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

HELPERS = glob(
    ["*.py"],
    exclude = TESTS,
)

cc_binary(
    name = "stand_in_daemon",
    testonly = True,
    srcs = ["stand_in_daemon.cc"],
    dynamic_deps = ["//gpu:shared"],
    visibility = ["//:__pkg__"],
    deps = [
        "//server/process",
        "//tests/unit:watched_device",
    ],
)

cc_binary(
    name = "from_cpp",
    testonly = True,
    srcs = ["from_cpp.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        "//client",
        "@env//:gtest",
    ],
)

# By the variables that name them.
PROGRAMS = {
    "GPULANE_FROM_CPP": ":from_cpp",
    "GPULANE_STAND_IN_DAEMON": ":stand_in_daemon",
    "GPULANE_STAND_IN_DRIVER": "//gpu/testing:libgpulane_stand_in.so",
}

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = HELPERS + PROGRAMS.values() + [
            "//:docs/tensors.md",
            "//client/python:package",
            "//tests/python:helpers.py",
        ],
        env = {name: "$(rootpath %s)" % label for name, label in PROGRAMS.items()},
    )
    for source in TESTS
]

filegroup(
    name = "for_gpu_hosts",
    srcs = HELPERS + TESTS + ["//:docs/tensors.md"],
    visibility = ["//tests:__pkg__"],
)
