workspace(name = "gpulane")

# Bazel would download these three rule sets for Java toolchains that this build never uses.
local_repository(
    name = "rules_cc",
    path = "bazel/stand_ins/rules_cc",
)

local_repository(
    name = "bazel_skylib",
    path = "bazel/stand_ins/bazel_skylib",
)

local_repository(
    name = "rules_python",
    path = "bazel/stand_ins/rules_python",
)

load("//bazel:environment.bzl", "conda_environment")
load("//bazel:npm.bzl", "npm_packages")

conda_environment(name = "env")

register_toolchains("@env//:toolchain")

npm_packages(
    name = "node_example_packages",
    lock = "//examples:node/package-lock.json",
    package = "//examples:node/package.json",
)
