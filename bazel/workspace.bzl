"""What the WORKSPACE of gpulane, or of a project that depends on it, needs for building C++."""

load(":environment.bzl", "conda_environment")

def gpulane_toolchain(name = "env"):
    """Declares the compiler and the libraries of the environment that bazelw installs.

    Args:
      name: their repository, which gpulane's own targets know as @env.
    """

    # Bazel would download these three rule sets for Java toolchains that this build never uses.
    for rules in ["bazel_skylib", "rules_cc", "rules_python"]:
        if not native.existing_rule(rules):
            _stand_in(name = rules)
    conda_environment(name = name)
    native.register_toolchains("@{}//:toolchain".format(name))

def _link_stand_in(ctx):
    for entry in ctx.path(Label(":BUILD")).dirname.get_child("stand_ins", ctx.name).readdir():
        ctx.symlink(entry, entry.basename)

_stand_in = repository_rule(implementation = _link_stand_in, local = True)
