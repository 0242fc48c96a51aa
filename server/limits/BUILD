# The limits on replies and stalls, and what refusals advise.
cc_library(
    name = "limits",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//server:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:byte_size",
        "//base:clock",
        "//base:limit",
        "//base:mutex",
        "//base:reason",
        "//base:status_macros",
        "//gpu/schedule",
    ],
)
