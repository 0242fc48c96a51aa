exports_files([
    "archive.py",
    "pytest.sh",
])

filegroup(
    name = "clang_config",
    srcs = ["//:.clang-tidy"] + glob(["clang_cuda/*"]),
    visibility = ["//visibility:public"],
)
