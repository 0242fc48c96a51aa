load("//bazel:pytest.bzl", "pytest_test")

# Only one test at a time can hold the default address, so those that do are exclusive.
pytest_test(
    name = "test_archives",
    srcs = ["test_archives.py"],
    data = [
        "//:dist",
        "//:gpu_tests",
        "//examples:demo",
    ],
    tags = ["exclusive"],
)

pytest_test(
    name = "test_wheels",
    srcs = ["test_wheels.py"],
    data = [
        "//:manual",
        "//:wheels",
        "//examples:samples",
    ],
    tags = ["exclusive"],
)

pytest_test(
    name = "test_sources",
    srcs = ["test_sources.py"],
    data = [
        "//:dist",
        "//:manual",
        "//client/python:project",
        "//deploy/wheel:project",
    ],
)
