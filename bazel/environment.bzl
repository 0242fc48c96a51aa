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
    "grpc": ["grpc++", "protobuf"],
    "gtest": ["gtest_main", "gmock"],
    "highway": ["libhwy-contrib", "libhwy"],
    "png": ["libpng"],
    "protobuf": ["protobuf"],
    "sndfile": ["sndfile"],
}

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
    ctx.file("config.bzl", "PREFIX = {}\nCUDA_ARCHS = {}\nLIBRARIES = {}\n".format(
        repr(prefix),
        repr((ctx.getenv("GPULANE_CUDA_ARCHS") or "90").split(",")),
        repr({name: _link_flags(ctx, prefix, pcs) for name, pcs in _LIBRARIES.items()}),
    ))
    ctx.symlink(Label("//bazel:env.BUILD"), "BUILD")

conda_environment = repository_rule(implementation = _conda_environment)
