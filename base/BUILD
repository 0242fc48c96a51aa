package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "status_macros",
    hdrs = ["status_macros.h"],
    deps = ["@env//:abseil"],
)

genrule(
    name = "version_literal",
    srcs = ["//:VERSION"],
    outs = ["version.inc"],
    cmd = """sed 's/.*/"&"/' $< >$@""",
)

cc_library(
    name = "version",
    hdrs = ["version.h"],
    textual_hdrs = ["version.inc"],
)

cc_library(
    name = "quote",
    hdrs = ["quote.h"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "byte_size",
    srcs = ["byte_size.cc"],
    hdrs = ["byte_size.h"],
    deps = [
        ":quote",
        ":status_macros",
    ],
)

cc_library(
    name = "abstract_address",
    hdrs = ["abstract_address.h"],
)

cc_library(
    name = "cord",
    hdrs = ["cord.h"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "descriptor",
    hdrs = ["descriptor.h"],
)

cc_library(
    name = "token",
    hdrs = ["token.h"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "periodic",
    hdrs = ["periodic.h"],
)

cc_library(
    name = "loopback",
    hdrs = ["loopback.h"],
)

cc_library(
    name = "small_file",
    hdrs = ["small_file.h"],
    deps = [
        ":descriptor",
        ":status_macros",
    ],
)

cc_library(
    name = "lines",
    hdrs = ["lines.h"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "suggestion",
    hdrs = ["suggestion.h"],
    deps = [":quote"],
)

cc_library(
    name = "flag_parsing",
    srcs = ["cli11.cc"],
    hdrs = ["flag_parsing.h"],
    defines = ["CLI11_COMPILE"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "reason",
    hdrs = ["reason.h"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "huge_pages",
    hdrs = ["huge_pages.h"],
    deps = [":byte_size"],
)

cc_library(
    name = "default_address",
    hdrs = ["default_address.h"],
)

cc_library(
    name = "clock",
    hdrs = ["clock.h"],
)

cc_library(
    name = "mutex",
    hdrs = ["mutex.h"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "limit",
    hdrs = ["limit.h"],
    deps = ["@env//:abseil"],
)

cc_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    linkopts = ["-ldl"],
    visibility = [
        "//client/cli:__pkg__",
        "//server/process:__pkg__",
    ],
    deps = [
        ":openssl_at_exit",
        ":try_thread",
    ],
)

cc_library(
    name = "openssl_at_exit",
    hdrs = ["openssl_at_exit.h"],
    deps = ["@env//:crypto"],
)

cc_library(
    name = "bounded_cache",
    hdrs = ["bounded_cache.h"],
    deps = [":mutex"],
)

cc_library(
    name = "frames",
    hdrs = ["frames.h"],
    deps = [
        ":byte_size",
        ":reason",
    ],
)

cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    deps = [":mutex"],
    alwayslink = True,
)

cc_library(
    name = "identity",
    hdrs = ["identity.h"],
)

cc_library(
    name = "try_thread",
    hdrs = ["try_thread.h"],
)
