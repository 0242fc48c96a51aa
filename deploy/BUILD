filegroup(
    name = "files",
    srcs = [
        "alerts.yml",
        "gpulaned.flags",
        "gpulaned.service",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
)
