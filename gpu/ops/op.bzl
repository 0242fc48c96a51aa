"""The three libraries of an operation's folder."""

load("//bazel:cuda.bzl", "cuda_library")

def operation(name, cpu_deps = [], cuda_deps = []):
    """Declares :`name` (the contract), :cpu (the *_cpu.cc files) and :cuda (the *.cu files).

    Args:
      name: the folder's name.
      cpu_deps: further libraries for the CPU code.
      cuda_deps: the same for the CUDA code.
    """
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_cpu.cc"]),
        hdrs = native.glob(["*.h"]),
        deps = ["//base:byte_size", "//base:quote", "//gpu/ops:contract"],
        visibility = ["//gpu:__subpackages__"],
        alwayslink = True,
    )
    native.cc_library(
        name = "cpu",
        srcs = native.glob(["*_cpu.cc"]),
        deps = [name, "//gpu/device/cpu:context"] + cpu_deps,
        visibility = ["//gpu/ops:__pkg__"],
        alwayslink = True,
    )
    cuda_library(
        name = "cuda",
        srcs = native.glob(["*.cu"]),
        private_hdrs = native.glob(["*.cuh"], allow_empty = True),
        deps = [name, "//gpu/device/cuda:context"] + cuda_deps,
        visibility = ["//gpu/ops:__pkg__"],
    )
