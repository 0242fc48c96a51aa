filegroup(
    name = "sources",
    srcs = glob(["*.py"]),
    visibility = ["//client/python:__pkg__"],
)
