load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

HELPERS = glob(
    ["*.py"],
    exclude = TESTS,
) + [
    "contract.protoset",
    "//tests/compat:pytest.ini",
]

# They need Dask and OpenSSL's command line.
NEED_TOOLS = [
    "test_dask.py",
    "test_tls.py",
]

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = HELPERS + ["//client/python:package"],
    )
    for source in TESTS
]

cc_test(
    name = "client_test",
    srcs = ["client_test.cc"],
    data = ["//server:gpulaned"],
    env = {"GPULANED": "$(rootpath //server:gpulaned)"},
    deps = [
        "//client",
        "//client:array",
        "//client:private_daemon",
        "@env//:gtest",
    ],
)

filegroup(
    name = "for_gpu_hosts",
    srcs = HELPERS + [source for source in TESTS if source not in NEED_TOOLS],
    visibility = ["//tests:__pkg__"],
)
