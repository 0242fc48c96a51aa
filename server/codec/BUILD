# Translates between the contract's messages and plans.
cc_library(
    name = "codec",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__pkg__",
        "//server/process:__pkg__",
        "//server/rpc:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:quote",
        "//base:status_macros",
        "//gpu/array",
        "//gpu/exec",
        "//gpu/flow",
        "//gpu/plan",
        "//gpu/schedule",
        "//gpu/store",
        "//proto:messages",
        "//server/regions",
    ],
)
