load("//bazel:cuda.bzl", "cuda_library")

package(default_visibility = ["//:__pkg__"])

cc_binary(
    name = "libgpulane_bench.so",
    srcs = ["kernel_runner.cc"],
    dynamic_deps = ["//gpu:shared"],
    linkshared = True,
    deps = [
        "//gpu/device:discovery",
        "//gpu/exec",
        "//server/codec",
    ],
)

filegroup(
    name = "scripts",
    srcs = glob(["**/*.py"]),
)

cc_binary(
    name = "empty_server",
    srcs = ["empty_server.cc"],
    malloc = "@env//:tcmalloc",
    deps = ["//proto:service"],
)

cuda_library(
    name = "banks",
    srcs = ["banks.cu"],
    deps = ["//gpu/fft:block_fft"],
    alwayslink = True,
)

cc_binary(
    name = "libgpulane_banks.so",
    linkshared = True,
    deps = [":banks"],
)

cuda_library(
    name = "bare_call_main",
    srcs = ["bare_call.cu"],
    alwayslink = True,
)

cc_binary(
    name = "bare_call",
    deps = [":bare_call_main"],
)
