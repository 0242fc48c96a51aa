"""wheels: a folder with the wheel of each of some Python projects."""

load("@env//:config.bzl", "PREFIX")

def _wheels(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        command = """
            export GPULANE_ARCHIVE=$PWD/$2
            for project in "${@:3}"; do
              (cd "$project" && "$PYTHON" -B -m hatchling build -t wheel -d "$OLDPWD/$1" >/dev/null) || exit
            done
        """,
        arguments = [folder.path, ctx.file.archive.path] + [each.label.package for each in ctx.attr.projects],
        env = {"PYTHON": PREFIX + "/bin/python"},
        inputs = ctx.files.projects + [ctx.file.archive],
        outputs = [folder],
        mnemonic = "Wheels",
    )
    return [DefaultInfo(files = depset([folder]))]

wheels = rule(
    implementation = _wheels,
    attrs = {
        "archive": attr.label(allow_single_file = True, doc = "What the daemon's wheel holds."),
        "projects": attr.label_list(doc = "Each one's files, with a pyproject.toml in its package."),
    },
)
