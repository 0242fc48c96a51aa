package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

filegroup(
    name = "samples",
    srcs = glob(
        ["*"],
        exclude = [
            "BUILD",
            "demo.sh",
        ],
    ),
)

sh_binary(
    name = "demo",
    srcs = ["demo.sh"],
    data = [
        ":samples",
        "//client/cli:gpulane",
        "//server:gpulaned",
    ],
)
