load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

HELPERS = glob(
    ["*.py"],
    exclude = TESTS,
)

exports_files(
    ["helpers.py"],
    visibility = ["//tests/device:__pkg__"],
)

# The tests that need more than the package, such as OpenSSL or the manual, with their files.
NEEDS = {
    "test_array_manual.py": ["//:manual"],
    "test_dask_types.py": [],
    "test_generated.py": [
        "//client/python:generate_functions.py",
        "//proto:contract",
    ],
    "test_manual.py": [
        "//:docs/python.md",
        "//client/python:project",
    ],
    "test_tls.py": [],
}

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = HELPERS + ["//client/python:package"] + NEEDS.get(source, []),
        # Only one test at a time can hold the default address.
        tags = ["exclusive"] if source == "test_connect.py" else [],
    )
    for source in TESTS
]

filegroup(
    name = "for_gpu_hosts",
    srcs = HELPERS + [source for source in TESTS if source not in NEEDS],
    visibility = ["//tests:__pkg__"],
)
