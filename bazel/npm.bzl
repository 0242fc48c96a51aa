"""npm_packages: a repository whose node_modules.tar holds what a lock file pins."""

def _run(ctx, *command):
    result = ctx.execute(command)
    if result.return_code:
        fail("{} failed:\n{}".format(" ".join(command), result.stderr))

def _npm_packages(ctx):
    ctx.file("package.json", ctx.read(ctx.attr.package), executable = False)
    ctx.file("package-lock.json", ctx.read(ctx.attr.lock), executable = False)

    # Unlike an action, this has the caller's environment, and so their registry and proxy.
    # ./bazelw puts the pinned npm first on PATH.
    ctx.report_progress("Installing npm packages")
    _run(ctx, "npm", "ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-update-notifier")

    # One file keeps the links in .bin, and spares each test a thousand runfiles.
    _run(ctx, "tar", "-cf", "node_modules.tar", "node_modules")
    ctx.delete("node_modules")
    ctx.file("BUILD", 'exports_files(["node_modules.tar"])\n', executable = False)

npm_packages = repository_rule(
    implementation = _npm_packages,
    attrs = {
        "lock": attr.label(mandatory = True, doc = "The package-lock.json."),
        "package": attr.label(mandatory = True, doc = "The package.json."),
    },
)
