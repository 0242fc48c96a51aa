# All that pip needs to build the daemon's wheel, besides the release archive.
filegroup(
    name = "project",
    srcs = [
        "LICENSE",
        "README.md",
        "VERSION",
        "gpulane_daemon/__init__.py",
        "hatch_build.py",
        "pyproject.toml",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
)
