load("//bazel:cuda.bzl", "cuda_library")

package(
    default_testonly = True,
    default_visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
)

cuda_library(
    name = "trap",
    srcs = ["trap.cu"],
    alwayslink = True,
)

cc_binary(
    name = "libgpulane_trap.so",
    linkshared = True,
    deps = [":trap"],
)

cc_binary(
    name = "libgpulane_tracer.so",
    srcs = ["tracer.cc"],
    linkshared = True,
    deps = ["@env//:nvtx"],
)

cc_binary(
    name = "libgpulane_stand_in.so",
    srcs = ["stand_in_driver.cc"],
    linkshared = True,
    deps = [
        "//base:mutex",
        "@env//:cudart",
    ],
)
