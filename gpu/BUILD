load("@env//:config.bzl", "LIBRARIES")

package_group(
    name = "users",
    packages = [
        "//bench/...",
        "//gpu/...",
        "//server/...",
        "//tests/...",
    ],
)

# All of gpu/, with the CUDA runtime, linked once for the daemon, the tests and the benchmarks.
# A program that depends on any library here names this in its `dynamic_deps`.
cc_shared_library(
    name = "shared",
    exports_filter = [
        "//base:__pkg__",
        "//gpu:__subpackages__",
    ],
    shared_lib_name = "libgpulane_gpu.so",
    # This rule drops the flags of libraries that have no files.
    user_link_flags = LIBRARIES["abseil"] + LIBRARIES["highway"] + ["-Wl,-z,defs"],
    visibility = [
        ":users",
        "//:__pkg__",
    ],
    deps = [
        "//gpu/device:discovery",
        "//gpu/flow",
        "//gpu/schedule",
        "//gpu/store",
    ],
)
