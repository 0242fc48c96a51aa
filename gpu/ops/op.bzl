"""The libraries of an operation's folder."""

load("//bazel:cuda.bzl", "cuda_library")
load("//bazel:joined.bzl", "joined_library")

def operation(name, deps = [], private_deps = [], cpu_deps = [], cpu_copts = [], cuda_deps = [], users = []):
    """Declares :`name` (the rules), :cpu (the kernels for the CPU) and :cuda (those for CUDA).

    The kernels are the *_cpu.cc and *.cu files, and those in the folders cpu/ and cuda/.

    Args:
      name: the folder's name.
      deps: further libraries for the rules and the kernels.
      private_deps: those for the rules alone, so that a change in them recompiles no kernel.
      cpu_deps: those for the CPU code.
      cpu_copts: further flags for the CPU code.
      cuda_deps: further libraries for the CUDA code.
      users: who may name the operation, beside other operations and the users of //gpu/ops.
    """
    joined_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_cpu.cc"]),
        hdrs = native.glob(["*.h"]),
        deps = ["//base:byte_size", "//base:quote", "//gpu/ops:contract"] + deps,
        implementation_deps = private_deps,
        visibility = ["//gpu/ops:__subpackages__"] + users,
        alwayslink = True,
    )
    native.cc_library(
        name = "cpu",
        srcs = native.glob(["*_cpu.cc", "cpu/*"], allow_empty = True),
        copts = [
            # No vector crosses a call: see gpu/device/cpu/vectors.h.
            "-Wno-psabi",
            # Nothing reads errno or the exception flags, and keeping them rules vectors out.
            "-fno-math-errno",
            "-fno-trapping-math",
        ] + cpu_copts,
        deps = [name, "//gpu/device/cpu:context"] + cpu_deps,
        visibility = ["//gpu/ops:__pkg__"],
        alwayslink = True,
    )
    private_hdrs = native.glob(["*.cuh", "cuda/*.cuh"], allow_empty = True)
    host_code = native.glob(["cuda/*.cc", "cuda/*.h"], allow_empty = True)
    if host_code:
        native.cc_library(
            name = "cuda_host",
            srcs = native.glob(["cuda/*.cc"]),
            hdrs = native.glob(["cuda/*.h"]),
            deps = [name],
            visibility = ["//tests/unit:__pkg__"],
            alwayslink = True,
        )
    cuda_library(
        name = "cuda",
        srcs = native.glob(["*.cu", "cuda/*.cu"], allow_empty = True),
        private_hdrs = private_hdrs,
        deps = [name, "//gpu/device/cuda:context"] + cuda_deps + (["cuda_host"] if host_code else []),
        visibility = ["//gpu/ops:__pkg__"],
        alwayslink = True,
    )
