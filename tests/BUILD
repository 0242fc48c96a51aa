filegroup(
    name = "harness",
    srcs = [
        "conftest.py",
        "//:VERSION",
    ] + glob(["harness/*"]),
    visibility = [":__subpackages__"],
)

filegroup(
    name = "for_gpu_hosts",
    srcs = [
        "run",
        ":harness",
        "//tests/cli:for_gpu_hosts",
        "//tests/compat/v0_1:for_gpu_hosts",
        "//tests/device:for_gpu_hosts",
        "//tests/exchange:for_gpu_hosts",
        "//tests/operations:for_gpu_hosts",
        "//tests/python:for_gpu_hosts",
        "//tests/scipy:for_gpu_hosts",
        "//tests/service:for_gpu_hosts",
    ] + glob(["huge/*.py"]),
    visibility = ["//:__pkg__"],
)
