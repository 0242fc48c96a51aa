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

filegroup(
    name = "pictures",
    srcs = glob(["pictures/*.png"]),
)

# The archive keeps these three in folders of their own, so that ../../proto is the contract.
filegroup(
    name = "grpcurl_client",
    srcs = ["grpcurl/sort.sh"],
)

filegroup(
    name = "node_client",
    srcs = glob([
        "node/*.js",
        "node/*.json",
    ]),
)

filegroup(
    name = "python_client",
    srcs = glob(["python/*.py"]),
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
