load("//bazel:joined.bzl", "joined_library")

cc_library(
    name = "context",
    srcs = ["cuda_status.cc"],
    hdrs = [
        "afresh.cuh",
        "context.h",
        "cuda_status.h",
        "hot_slots.cuh",
        "launch.cuh",
        "map.cuh",
        "packets.cuh",
        "shared_memory.cuh",
    ],
    implementation_deps = ["//base:reason"],
    visibility = [
        "//gpu/fft:__pkg__",
        "//gpu/ops:__subpackages__",
    ],
    deps = [
        "//base:mutex",
        "//gpu/ops:contract",
        "@env//:cudart",
    ],
)

joined_library(
    name = "cuda",
    srcs = [
        "cuda_device.cc",
        "cuda_events.cc",
        "cuda_events.h",
        "cuda_export.cc",
        "cuda_export.h",
        "cuda_handles.h",
        "cuda_lane.cc",
        "cuda_lane.h",
        "cuda_memory.cc",
        "cuda_memory.h",
        "cuda_properties.cc",
        "cuda_properties.h",
    ],
    hdrs = [
        "cuda_device.h",
        "cuda_traits.h",
    ],
    # CUDA's headers stop here.
    implementation_deps = [
        ":context",
        "//base:byte_size",
        "//base:limit",
        "//gpu/fft:cufft",
        "//gpu/ops:cuda",
    ],
    visibility = ["//gpu/device:__pkg__"],
    deps = ["//gpu/device"],
    alwayslink = True,
)
