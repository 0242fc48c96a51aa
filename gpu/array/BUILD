cc_library(
    name = "array",
    srcs = [
        "array_spec.cc",
        "dtype.cc",
    ],
    hdrs = [
        "array_spec.h",
        "convert.h",
        "dtype.h",
        "order_key.h",
        "host_device.h",
    ],
    visibility = ["//gpu:users"],
    deps = ["//base:status_macros"],
    alwayslink = True,
)
