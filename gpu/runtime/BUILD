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
        "array_store.cc",
        "burst.cc",
        "executor.cc",
        "job.cc",
        "lane_crew.cc",
        "lane_pool.cc",
        "mapped_run.cc",
        "mapped_run.h",
        "report.cc",
        "runtime.cc",
        "scheduler.cc",
        "slot_pool.cc",
        "stored_array.cc",
    ],
    hdrs = [
        "admission.h",
        "array_store.h",
        "burst.h",
        "clock.h",
        "executor.h",
        "job.h",
        "lane_crew.h",
        "lane_pool.h",
        "lease_pool.h",
        "report.h",
        "runtime.h",
        "scheduler.h",
        "slot_pool.h",
        "stored_array.h",
        "transfer_plans.h",
        "transport.h",
    ],
    deps = [
        ":plan",
        "//base:byte_size",
        "//gpu/host:thread_pool",
    ],
    alwayslink = True,
)
