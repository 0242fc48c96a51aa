workspace(name = "gpulane")

load("//bazel:npm.bzl", "npm_packages")
load("//bazel:workspace.bzl", "gpulane_toolchain")

gpulane_toolchain()

npm_packages(
    name = "node_example_packages",
    lock = "//examples:node/package-lock.json",
    package = "//examples:node/package.json",
)
