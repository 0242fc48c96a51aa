cc_library(
    name = "security",
    srcs = [
        "authenticator.cc",
        "peer.cc",
        "tls.cc",
        "token_file.cc",
    ],
    hdrs = [
        "authenticator.h",
        "peer.h",
        "tls.h",
        "token_file.h",
    ],
    visibility = ["//server:__subpackages__"],
    deps = [
        "//base:lines",
        "//base:loopback",
        "//base:periodic",
        "//base:quote",
        "//base:small_file",
        "@env//:crypto",
        "@env//:grpc",
    ],
)
