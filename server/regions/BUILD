cc_library(
    name = "regions",
    srcs = [
        "region.cc",
        "region.h",
        "region_server.cc",
    ],
    hdrs = ["region_server.h"],
    visibility = ["//server:__subpackages__"],
    deps = [
        "//base:descriptor",
        "//base:token",
        "//gpu/runtime",
    ],
)
