package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

filegroup(
    name = "package",
    srcs = glob(["gpulane/**/*.py"]) + [
        "gpulane/gpulane.protoset",
        "gpulane/py.typed",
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
