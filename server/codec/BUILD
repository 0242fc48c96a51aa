cc_library(
    name = "codec",
    srcs = [
        "array_codec.cc",
        "enum_codec.h",
        "flow_codec.cc",
        "parsed_size.cc",
        "plain_numbers.cc",
        "plain_numbers.h",
        "report_codec.cc",
        "request_codec.cc",
        "step_codec.cc",
        "step_codec.h",
    ],
    hdrs = [
        "array_codec.h",
        "flow_codec.h",
        "holdings.h",
        "parsed_size.h",
        "report_codec.h",
        "request_codec.h",
    ],
    visibility = [
        "//bench:__pkg__",
        "//server:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//gpu/flow",
        "//gpu/runtime",
        "//proto:messages",
        "//server/regions",
    ],
)
