"""Exposes the conda environment that ./bazelw set up as the repository @env."""

# Target name: pkg-config packages.
_LIBRARIES = {
    "abseil": [
        "absl_check",
        "absl_cleanup",
        "absl_cord",
        "absl_flat_hash_map",
        "absl_log",
        "absl_log_initialize",
        "absl_random_random",
        "absl_statusor",
        "absl_str_format",
        "absl_time",
    ],
    "crypto": ["libcrypto"],
    "grpc": ["grpc++", "protobuf"],
    "gtest": ["gtest_main", "gmock"],
    "highway": ["libhwy-contrib", "libhwy"],
    "jpeg": ["libturbojpeg"],
    "mpg123": ["libmpg123"],
    "png": ["libpng"],
    "prometheus": ["prometheus-cpp-pull", "prometheus-cpp-core"],
    "protobuf": ["protobuf"],
    "pugixml": ["pugixml"],
    "sndfile": ["sndfile"],
    "tiff": ["libtiff-4"],
    "zip": ["libzip"],
    "zlib": ["zlib"],
}

# What every C++ source is compiled with. A precompiled header is used only if these match.
_COMPILE_FLAGS = [
    "-pthread",
    "-fstack-protector-strong",
    # The packaged Abseil has another ABI without it. Use CHECK, not assert.
    "-DNDEBUG",
]

# GCC never makes the same precompiled header twice. So all checkouts link to the first that was
# made, and then share the disk cache too.
def _precompile(ctx, prefix):
    headers = {name: ctx.read(Label("//bazel:precompiled/" + name)) for name in ["common.h", "rpc.h"]}
    compiler = [prefix + "/bin/x86_64-conda-linux-gnu-gcc", "-isystem", prefix + "/include"]
    command = compiler + _COMPILE_FLAGS + ["-std=c++20", "-O2", "-fPIC", "-x", "c++-header"]
    kept = "{}/share/gpulane-precompiled-{}".format(prefix, abs(hash(repr([headers, command]))))
    if not ctx.path(kept).exists:
        for name, text in headers.items():
            ctx.file("new/" + name, text, executable = False)
        ctx.report_progress("Precompiling headers")
        script = 'printf "%s\\n" new/*.h | xargs -P 2 -n 1 "$@" && { mv -T new "$0" || test -d "$0"; }'
        result = ctx.execute(["sh", "-c", script, kept] + command)
        if result.return_code:
            fail(result.stderr)
    ctx.symlink(kept, "precompiled")

def _link_flags(ctx, prefix, packages):
    result = ctx.execute(
        [prefix + "/bin/pkg-config", "--libs-only-l"] + packages,
        environment = {"PKG_CONFIG_PATH": prefix + "/lib/pkgconfig"},
    )
    if result.return_code:
        fail(result.stderr)
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _conda_environment(ctx):
    prefix = ctx.getenv("CONDA_PREFIX")
    if not prefix or not ctx.path(prefix + "/bin/nvcc").exists:
        fail("run Bazel through ./bazelw, which sets up the toolchain")
    ctx.symlink(prefix + "/targets/x86_64-linux", "cuda")
    ctx.file("config.bzl", "PREFIX = {}\nCOMPILE_FLAGS = {}\nCUDA_ARCHS = {}\nLIBRARIES = {}\n".format(
        repr(prefix),
        repr(_COMPILE_FLAGS),
        repr((ctx.getenv("GPULANE_CUDA_ARCHS") or "90").split(",")),
        repr({name: _link_flags(ctx, prefix, pcs) for name, pcs in _LIBRARIES.items()}),
    ))
    ctx.symlink(Label("//bazel:env.BUILD"), "BUILD")
    _precompile(ctx, prefix)

conda_environment = repository_rule(implementation = _conda_environment)
