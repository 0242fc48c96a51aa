load("//bazel:pytest.bzl", "pytest_test")

# SciPy's own tests need another environment, so run.sh runs them outside of Bazel.
TESTS = glob(["test_*.py"])

HELPERS = [
    "comparison.py",
    "conftest.py",
]

# The tests that need more than the package and SciPy, with their files.
NEEDS = {
    "test_dask.py": [],
    "test_manual.py": ["//:manual"],
}

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = HELPERS + ["//client/python:package"] + NEEDS.get(source, []),
    )
    for source in TESTS
]

filegroup(
    name = "for_gpu_hosts",
    srcs = HELPERS + [source for source in TESTS if source not in NEEDS],
    visibility = ["//tests:__pkg__"],
)
