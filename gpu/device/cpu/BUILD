cc_library(
    name = "context",
    hdrs = [
        "compaction.h",
        "context.h",
        "each_index.h",
        "vectors.h",
        "workers.h",
    ],
    visibility = ["//gpu/ops:__subpackages__"],
    deps = [
        "//base:thread_pool",
        "//gpu/ops:contract",
    ],
)

cc_library(
    name = "cpu",
    srcs = [
        "cpu_device.cc",
        "cpu_lane.cc",
        "cpu_lane.h",
        "shared_file.cc",
    ],
    hdrs = [
        "cpu_device.h",
        "shared_file.h",
    ],
    visibility = ["//gpu:users"],
    deps = [
        ":context",
        "//base:byte_size",
        "//base:clock",
        "//base:huge_pages",
        "//base:limit",
        "//gpu/device",
        "//gpu/ops:cpu",
    ],
    alwayslink = True,
)
