# Fourier transforms for the operations.
package(default_visibility = [
    "//bench:__pkg__",
    "//gpu/device/cuda:__pkg__",
    "//gpu/ops:__subpackages__",
])

cc_library(
    name = "block_fft",
    hdrs = ["block_fft.cuh"],
    deps = [
        ":block_layout",
        "//gpu/array",
    ],
)

cc_library(
    name = "block_layout",
    hdrs = ["block_layout.h"],
)

cc_library(
    name = "vector_fft",
    srcs = ["vector_fft.cc"],
    hdrs = ["vector_fft.h"],
    deps = ["@env//:highway"],
)

cc_library(
    name = "cufft",
    srcs = ["cufft.cc"],
    hdrs = ["cufft.h"],
    implementation_deps = ["//base:reason"],
    deps = [
        ":kind",
        "//gpu/device/cuda:context",
    ],
)

cc_library(
    name = "kind",
    hdrs = ["kind.h"],
)

cc_library(
    name = "mixed_radix",
    srcs = ["mixed_radix.cc"],
    hdrs = [
        "mixed_radix.h",
        "roots.h",
    ],
    deps = ["//gpu/array"],
)
