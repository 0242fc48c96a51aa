package(default_visibility = ["//gpu:users"])

cc_library(
    name = "plan",
    srcs = [
        "fusion.cc",
        "fusion.h",
        "placement.cc",
        "plan_builder.cc",
    ],
    hdrs = [
        "placement.h",
        "plan.h",
        "plan_builder.h",
    ],
    deps = [
        "//base:quote",
        "//gpu/device",
    ],
    alwayslink = True,
)

cc_library(
    name = "runtime",
    srcs = [
        "admission.cc",
        "burst.cc",
        "executor.cc",
        "job.cc",
        "lane_crew.cc",
        "runtime.cc",
        "scheduler.cc",
        "slot_pool.cc",
    ],
    hdrs = [
        "admission.h",
        "burst.h",
        "clock.h",
        "executor.h",
        "job.h",
        "lane_crew.h",
        "lease_pool.h",
        "report.h",
        "runtime.h",
        "scheduler.h",
        "slot_pool.h",
        "transport.h",
    ],
    deps = [
        ":plan",
        "//base:byte_size",
        "//gpu/host:thread_pool",
    ],
    alwayslink = True,
)
