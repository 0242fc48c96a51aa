"""An aspect that runs clang-tidy on each source, and writes its compile command for clangd.

Being actions, the checks are cached, and run again only for what changed. tools/lint and
tools/compile_commands.py apply it.
"""

load("@env//:config.bzl", "PREFIX")
load(":joined.bzl", "JoinedInfo")

_TARGET = "x86_64-conda-linux-gnu"

# Clang, on the environment's GCC and its headers.
_FLAGS = [
    "--target=" + _TARGET,
    "--gcc-toolchain=" + PREFIX,
    "--sysroot={}/{}/sysroot".format(PREFIX, _TARGET),
    "-isystem" + PREFIX + "/include",
    "-std=c++20",
    "-DNDEBUG",
    "-Wall",
    "-Wextra",
    "-Wthread-safety",
    "-Wno-missing-field-initializers",
]

_CUDA = PREFIX + "/targets/x86_64-linux"

_CUDA_FLAGS = [
    "-xcuda",
    "--cuda-host-only",
    "--cuda-gpu-arch=sm_90",
    "--cuda-path=" + _CUDA,
    "-nocudalib",
    "-nocudainc",
    "-Wno-unknown-cuda-version",
    "-isystem" + _CUDA + "/include",
    "-isystem" + _CUDA + "/include/cccl",
    "-isystembazel/clang_cuda",
    "-includebazel/clang_cuda/prelude.h",
]

# Kernels index their tiles in 32 bits on purpose.
_CUDA_CHECKS = "-bugprone-narrowing-conversions,-bugprone-implicit-widening-of-multiplication-result"

def _context(target, ctx):
    deps = [target] if CcInfo in target else []
    deps += getattr(ctx.rule.attr, "deps", []) + getattr(ctx.rule.attr, "implementation_deps", [])
    return cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in deps],
    )

def _sources(target):
    return target[JoinedInfo].sources if JoinedInfo in target else target.files.to_list()

def _clang(target, ctx):
    if ctx.rule.kind not in ("cc_binary", "cc_library", "cc_test", "cuda_objects"):
        return []
    context = _context(target, ctx)
    own = [source for each in ctx.rule.attr.srcs for source in _sources(each)]
    own += getattr(ctx.rule.files, "hdrs", [])
    flags = _FLAGS + ["-iquote.", "-iquote" + ctx.bin_dir.path]
    flags += ["-isystem" + path for path in context.system_includes.to_list()]
    flags += ["-D" + define for define in context.defines.to_list()]
    checked, commands = [], []
    for source in own:
        if not source.is_source or source.extension not in ("cc", "cu"):
            continue
        cuda = source.extension == "cu"
        arguments = flags + (_CUDA_FLAGS if cuda else [])
        tidy = [ctx.var.get("clang_tidy", "clang-tidy"), "--quiet", "--checks=" + (_CUDA_CHECKS if cuda else "")]
        stem = "{}.clang/{}".format(target.label.name, source.basename)

        commands.append(ctx.actions.declare_file(stem + ".command.json"))
        ctx.actions.write(commands[-1], json.encode({
            "arguments": ["clang++"] + arguments + ["-c", source.path],
            "file": source.path,
        }))

        checked.append(ctx.actions.declare_file(stem + ".checked"))
        ctx.actions.run_shell(
            command = 'said=$("${@:2}" 2>&1) || { echo "$said"; exit 1; }; touch "$1"',
            arguments = [checked[-1].path] + tidy + [source.path, "--"] + arguments,
            inputs = depset(own + ctx.files._config, transitive = [context.headers]),
            outputs = [checked[-1]],
            mnemonic = "ClangTidy",
            progress_message = "Checking " + source.short_path,
            use_default_shell_env = True,
        )

    # clangd needs the generated headers too.
    return [OutputGroupInfo(tidy = checked, commands = depset(commands, transitive = [context.headers]))]

clang = aspect(
    implementation = _clang,
    attrs = {"_config": attr.label(default = "//bazel:clang_config")},
)
