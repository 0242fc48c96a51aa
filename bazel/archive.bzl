"""archive: a .tar.gz whose programs run from wherever it is unpacked."""

load("@env//:config.bzl", "PREFIX")

def _archive(ctx):
    arguments = ctx.actions.args()
    arguments.add_all([ctx.file._tool, "--prefix", PREFIX, "--output", ctx.outputs.out])
    if ctx.file.adds_to:
        arguments.add("--adds-to", ctx.file.adds_to)
    for target, folder in ctx.attr.files.items():
        for file in target.files.to_list():
            path = file.short_path if ctx.attr.keep_paths and file.is_source else file.basename
            arguments.add("{}/{}={}".format(folder, path, file.path))
    ctx.actions.run(
        executable = PREFIX + "/bin/python",
        arguments = [arguments],
        inputs = ctx.files.files + ctx.files.adds_to + [ctx.file._tool],
        outputs = [ctx.outputs.out],
        mnemonic = "Archive",
    )

archive = rule(
    implementation = _archive,
    attrs = {
        "adds_to": attr.label(
            allow_single_file = True,
            doc = "An archive that is unpacked first, whose libraries this one leaves out.",
        ),
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "Each target, and the folder under gpulane/ that its files go in.",
        ),
        "keep_paths": attr.bool(doc = "Source files keep their path below that folder."),
        "out": attr.output(mandatory = True),
        "_tool": attr.label(default = "//bazel:archive.py", allow_single_file = True),
    },
)
