package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

filegroup(
    name = "files",
    srcs = [
        "Dockerfile",
        "alerts.yml",
        "dashboard.json",
        "gpulaned.flags",
        "gpulaned.service",
    ],
)

filegroup(
    name = "kubernetes",
    srcs = glob(["kubernetes/*"]),
)

filegroup(
    name = "traefik",
    srcs = glob(["traefik/*"]),
)
