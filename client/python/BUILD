package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

exports_files(
    ["generate_functions.py"],
    visibility = ["//tests/python:__pkg__"],
)

filegroup(
    name = "package",
    srcs = glob(["gpulane/**/*.py"]) + [
        "gpulane/VERSION",
        "gpulane/gpulane.protoset",
        "gpulane/py.typed",
        "//client/python/gpulane/_expr:sources",
        "//client/python/gpulane/_fleet:sources",
        "//client/python/gpulane/_gpu:sources",
        "//client/python/gpulane/_rpc:sources",
        "//client/python/gpulane/_transport:sources",
    ],
)

# All that pip needs to build it.
filegroup(
    name = "project",
    srcs = [
        "LICENSE",
        "README.md",
        "pyproject.toml",
        ":package",
    ],
)
