load("//bazel:joined.bzl", "joined_library")

joined_library(
    name = "array",
    srcs = [
        "array_spec.cc",
        "convert.cc",
        "dtype.cc",
    ],
    hdrs = [
        "array_spec.h",
        "complex.h",
        "convert.h",
        "divisor.h",
        "dtype.h",
        "element.h",
        "half.h",
        "host_device.h",
        "order_key.h",
        "rounded_product.h",
    ],
    implementation_deps = ["//base:limit"],
    visibility = ["//gpu:users"],
    deps = ["//base:status_macros"],
    alwayslink = True,
)
