"""cuda_library: a cc_library whose sources nvcc compiles."""

load("@env//:config.bzl", "CUDA_ARCHS", "PREFIX")
load(":joined.bzl", "joined_sources")

_FLAGS = [
    "-std=c++20",
    "-O3",
    "-DNDEBUG",
    "--expt-relaxed-constexpr",
    "--compress-mode=size",
    "-Werror=all-warnings",
    "-ccbin=" + PREFIX + "/bin/x86_64-conda-linux-gnu-g++",
    "-Xcompiler=-fPIC,-Wall,-Wextra,-Werror,-Wno-missing-field-initializers",
    "-isystem=" + PREFIX + "/include",
    "-I.",
    # PTX for the oldest supported GPU, which the driver can compile for any newer one.
    "-gencode=arch=compute_75,code=compute_75",
] + ["-gencode=arch=compute_{0},code=sm_{0}".format(arch) for arch in CUDA_ARCHS]

def _cuda_objects(ctx):
    headers = depset(
        ctx.files.hdrs,
        transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps],
    )
    output = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    ctx.actions.run(
        executable = PREFIX + "/bin/nvcc",
        arguments = _FLAGS + ["-c", ctx.files.srcs[0].path, "-o", output.path],
        inputs = depset(ctx.files.srcs, transitive = [headers]),
        outputs = [output],
        mnemonic = "Nvcc",
        progress_message = "Compiling " + ctx.label.package + "/*.cu",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([output]))]

cuda_objects = rule(
    implementation = _cuda_objects,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "hdrs": attr.label_list(allow_files = True),
        "srcs": attr.label_list(allow_files = [".cu"]),
    },
)

def cuda_library(name, srcs, hdrs = [], private_hdrs = [], deps = [], **kwargs):
    """Compiles .cu files, as one translation unit, into a library.

    Args:
      name: the library's name.
      srcs: .cu files.
      hdrs: headers for dependents.
      private_hdrs: headers for `srcs` alone.
      deps: C++ libraries.
      **kwargs: passed to cc_library.
    """
    joined_sources(name = name + "_unit", srcs = srcs)
    cuda_objects(name = name + "_objects", srcs = [name + "_unit"], hdrs = hdrs + private_hdrs, deps = deps)
    native.cc_library(
        name = name,
        srcs = [name + "_objects"],
        hdrs = hdrs,
        deps = deps + ["@env//:cudart"],
        linkstatic = True,
        **kwargs
    )
