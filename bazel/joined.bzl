"""Libraries whose sources are compiled as one translation unit.

Most of a source's time goes into the headers and templates that its neighbours use too, so ten
sources take about as long together as three do apart. Their private names share one namespace,
so keep those distinct. clang-tidy still reads each source alone, which shows whether it includes
what it uses.
"""

JoinedInfo = provider(doc = "What a translation unit was joined from.", fields = ["sources"])

def _joined_sources(ctx):
    sources = ctx.files.srcs

    # nvcc makes symbols from the file's name, so each unit needs its own.
    stem = "{}_{}".format(ctx.label.package.replace("/", "_"), ctx.label.name)
    unit = ctx.actions.declare_file("{}.{}".format(stem, sources[0].extension))
    ctx.actions.run_shell(
        command = """for each in "${@:2}"; do echo "#line 1 \\"$each\\"" && cat "$each" || exit; done >"$1" """,
        arguments = [each.path for each in [unit] + sources],
        inputs = sources,
        outputs = [unit],
        mnemonic = "Join",
    )
    return [DefaultInfo(files = depset([unit])), JoinedInfo(sources = sources)]

joined_sources = rule(
    implementation = _joined_sources,
    attrs = {"srcs": attr.label_list(allow_files = [".cc", ".cu"], allow_empty = False)},
)

def joined_library(name, srcs, **kwargs):
    """A cc_library whose .cc files make one translation unit.

    Args:
      name: the library's name.
      srcs: .cc files and private headers.
      **kwargs: passed to cc_library.
    """
    joined_sources(name = name + "_unit", srcs = [each for each in srcs if each.endswith(".cc")])
    headers = [each for each in srcs if not each.endswith(".cc")]
    native.cc_library(name = name, srcs = [name + "_unit"] + headers, **kwargs)
