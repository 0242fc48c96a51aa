cc_library(
    name = "daemon",
    srcs = [
        "call.cc",
        "daemon.cc",
        "flow_call.cc",
        "flow_call.h",
        "input_queue.cc",
        "input_queue.h",
        "listen_address.cc",
        "listen_address.h",
        "output_router.cc",
        "output_router.h",
        "pumped_call.h",
        "service.cc",
        "storage_calls.cc",
        "storage_calls.h",
        "stream_call.cc",
        "stream_call.h",
        "stream_pump.h",
        "unary_call.cc",
        "unary_call.h",
    ],
    hdrs = [
        "call.h",
        "daemon.h",
        "reply_budget.h",
        "service.h",
    ],
    linkopts = ["-lgrpc++_reflection"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//base:version",
        "//proto:health_messages",
        "//proto:service",
        "//server/codec",
    ],
)

cc_binary(
    name = "gpulaned",
    srcs = [
        "flags.cc",
        "flags.h",
        "main.cc",
    ],
    dynamic_deps = ["//gpu:shared"],
    malloc = "@env//:tcmalloc",
    visibility = ["//visibility:public"],
    deps = [
        ":daemon",
        "//gpu/device:discovery",
    ],
)
