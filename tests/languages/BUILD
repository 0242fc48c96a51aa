load("//bazel:pytest.bzl", "pytest_test")

NODE_MODULES = "@node_example_packages//:node_modules.tar"

pytest_test(
    name = "test_contract",
    srcs = ["test_contract.py"],
)

[
    pytest_test(
        name = name,
        srcs = [name + ".py"],
        data = data + [
            "user.py",
            "//examples:grpcurl_client",
            "//examples:node_client",
            "//examples:python_client",
            "//proto:contract",
            NODE_MODULES,
        ],
        env = {"GPULANE_NODE_MODULES": "$(rootpath %s)" % NODE_MODULES},
    )
    for name, data in {
        "test_clients": [],
        "test_page": [
            "//:dist",
            "//:docs/languages.md",
        ],
    }.items()
]
