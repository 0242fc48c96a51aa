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

cc_binary(
    name = "one_call",
    testonly = True,
    srcs = ["one_call.cc"],
    deps = [
        "//base:reason",
        "//client",
        "@env//:abseil",
    ],
)

[
    pytest_test(
        name = source.removesuffix(".py"),
        timeout = "long",
        srcs = [source],
        data = HELPERS + [
            ":one_call",
            ":steady_caller",
            "//client/python:package",
            "//deploy:files",
            "//deploy:kubernetes",
            "//deploy:traefik",
        ],
        env = {
            "ONE_CALL": "$(rootpath :one_call)",
            "STEADY_CALLER": "$(rootpath :steady_caller)",
        },
    )
    for source in TESTS
]
