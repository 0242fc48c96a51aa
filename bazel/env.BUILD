load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load(":config.bzl", "COMPILE_FLAGS", "LIBRARIES", "PREFIX")

package(default_visibility = ["//visibility:public"])

# The environment's headers are system headers of the toolchain, so a library is just link flags.
[
    cc_library(
        name = name,
        linkopts = flags,
    )
    for name, flags in LIBRARIES.items()
]

# For the `malloc` of a server. gRPC's buffers pass from thread to thread, and glibc would keep a
# heap of them for each.
cc_library(
    name = "tcmalloc",
    linkopts = ["-Wl,--push-state,--no-as-needed,-ltcmalloc_minimal,--pop-state"],
)

cc_library(
    name = "cudart",
    srcs = ["cuda/lib/libcudart_static.a"],
    hdrs = glob([
        "cuda/include/*.h",
        "cuda/include/*.hpp",
        "cuda/include/crt/*",
    ]),
    includes = ["cuda/include"],
    visibility = [
        "@gpulane//bench:__pkg__",
        "@gpulane//gpu:__subpackages__",
    ],
)

cc_library(
    name = "nvtx",
    hdrs = glob(["cuda/include/nvtx3/**"]),
    includes = ["cuda/include"],
    visibility = ["@gpulane//gpu:__subpackages__"],
)

cc_toolchain_config(
    name = "gcc_config",
    abi_libc_version = "2.28",
    abi_version = "gcc",
    compile_flags = COMPILE_FLAGS + [
        "-isystem",
        PREFIX + "/include",
        "-Wall",
        "-Wextra",
        "-Werror",
        # Designated initialisers leave fields at their defaults on purpose.
        "-Wno-missing-field-initializers",
    ],
    compiler = "gcc",
    cpu = "k8",
    # Not PREFIX itself: Bazel's own tree lies under that, and it ignores changes to these headers.
    cxx_builtin_include_directories = [
        PREFIX + "/include",
        PREFIX + "/lib/gcc",
        PREFIX + "/x86_64-conda-linux-gnu",
    ],
    cxx_flags = ["-std=c++20"],
    host_system_name = "local",
    link_flags = [
        "-pthread",
        "-L" + PREFIX + "/lib",
        "-Wl,-rpath," + PREFIX + "/lib",
        "-Wl,--as-needed,-z,relro,-z,now",
        # A shared library brings its own dependencies, wherever it stands among the flags.
        "-Wl,--allow-shlib-undefined",
    ],
    link_libs = [
        "-lstdc++",
        "-lm",
        "-ldl",
        "-lrt",
    ],
    opt_compile_flags = ["-O2"],
    target_libc = "glibc",
    target_system_name = "local",
    tool_paths = {
        tool: PREFIX + "/bin/x86_64-conda-linux-gnu-" + tool
        for tool in "ar cpp dwp gcc gcov ld llvm-cov nm objcopy objdump strip".split(" ")
    },
    toolchain_identifier = "conda_gcc",
    unfiltered_compile_flags = ["-fno-canonical-system-headers"],
)

filegroup(name = "nothing")

filegroup(
    name = "precompiled",
    srcs = glob(["precompiled/*"]),
)

cc_toolchain(
    name = "gcc",
    all_files = ":nothing",
    compiler_files = ":precompiled",
    dwp_files = ":nothing",
    linker_files = ":nothing",
    objcopy_files = ":nothing",
    strip_files = ":nothing",
    toolchain_config = ":gcc_config",
)

toolchain(
    name = "toolchain",
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
