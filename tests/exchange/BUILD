load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = ["conftest.py"],
    )
    for source in TESTS
]

filegroup(
    name = "for_gpu_hosts",
    srcs = ["conftest.py"] + TESTS,
    visibility = ["//tests:__pkg__"],
)
