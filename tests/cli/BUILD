load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

# They need programs that only the build's environment has, and no GPU.
NEED_TOOLS = [
    "test_help.py",
    "test_jpeg.py",
    "test_sound_formats.py",
    "test_sound_lengths.py",
    "test_sound_metadata.py",
    "test_tiff.py",
    "test_tiff_axes.py",
    "test_tiff_metadata.py",
    "test_volumes.py",
]

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = [
            "//client/python:package",
            "//examples:samples",
        ] if source == "test_examples.py" else [],
        # Only one test at a time can hold the default address.
        tags = ["exclusive"] if source == "test_private_daemon.py" else [],
    )
    for source in TESTS
]

cc_test(
    name = "large_sound_test",
    size = "small",
    srcs = ["large_sound_test.cc"],
    deps = [
        "//client/formats/sound",
        "@env//:gtest",
    ],
)

filegroup(
    name = "for_gpu_hosts",
    srcs = [source for source in TESTS if source not in NEED_TOOLS],
    visibility = ["//tests:__pkg__"],
)
