load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
    )
    for source in TESTS
]

filegroup(
    name = "for_gpu_hosts",
    srcs = TESTS,
    visibility = ["//tests:__pkg__"],
)
