load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

HELPERS = glob(
    ["*.py"],
    exclude = TESTS,
)

cc_binary(
    name = "steady_caller",
    testonly = True,
    srcs = ["steady_caller.cc"],
    deps = ["//client"],
)

[
    pytest_test(
        name = source.removesuffix(".py"),
        timeout = "long",
        srcs = [source],
        data = HELPERS + [
            ":steady_caller",
            "//client/python:package",
            "//deploy:files",
            "//deploy:kubernetes",
            "//deploy:traefik",
        ],
        env = {"STEADY_CALLER": "$(rootpath :steady_caller)"},
    )
    for source in TESTS
]
