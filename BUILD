load("//bazel:archive.bzl", "archive")
load("//bazel:wheels.bzl", "wheels")

package(default_visibility = ["//tests:__subpackages__"])

exports_files([
    ".bazelrc",
    ".clang-tidy",
    "docs/daemon.md",
    "docs/languages.md",
    "docs/operating.md",
    "docs/python.md",
    "docs/tensors.md",
    "pyproject.toml",
])

exports_files(
    ["VERSION"],
    visibility = [":__subpackages__"],
)

filegroup(
    name = "manual",
    srcs = [
        "LICENSE",
        "README.md",
    ] + glob(["docs/*"]),
)

alias(
    name = "demo",
    actual = "//examples:demo",
)

archive(
    name = "dist",
    out = "gpulane.tar.gz",
    files = {
        "LICENSE": "share/gpulane",
        "//client/cli:gpulane": "bin",
        "//deploy:files": "share/gpulane/deploy",
        "//deploy:kubernetes": "share/gpulane/deploy/kubernetes",
        "//deploy:traefik": "share/gpulane/deploy/traefik",
        "//examples:grpcurl_client": "share/gpulane/examples/grpcurl",
        "//examples:node_client": "share/gpulane/examples/node",
        "//examples:python_client": "share/gpulane/examples/python",
        "//examples:samples": "share/gpulane/examples",
        "//gpu:shared": "lib",
        "//proto:contract": "share/gpulane/proto/gpulane/v1",
        "//proto:gpulane.protoset": "share/gpulane",
        "//server:gpulaned": "bin",
    },
)

wheels(
    name = "wheels",
    archive = ":dist",
    projects = [
        "//client/python:project",
        "//deploy/wheel:project",
    ],
)

# Unpack it over the first, on a GPU host with no toolchain, and run gpulane/check/tests/run.
archive(
    name = "gpu_tests",
    testonly = True,
    out = "gpulane-gpu-tests.tar.gz",
    adds_to = ":dist",
    files = {
        "pyproject.toml": "check",
        "//bench:bare_call": "check/bin",
        "//bench:empty_server": "check/bin",
        "//bench:libgpulane_banks.so": "lib",
        "//bench:libgpulane_bench.so": "lib",
        "//bench:scripts": "check",
        "//client/python:package": "check",
        "//examples:samples": "check",
        "//gpu/testing:libgpulane_stand_in.so": "lib",
        "//gpu/testing:libgpulane_tracer.so": "lib",
        "//gpu/testing:libgpulane_trap.so": "lib",
        "//tests:for_gpu_hosts": "check",
        "//tests/device:from_cpp": "check/bin",
        "//tests/device:stand_in_daemon": "check/bin",
        "//tests/service:modest_daemon": "check/bin",
        "//tests/service:trapping_daemon": "check/bin",
        "//tests/unit": "check/bin",
    },
    keep_paths = True,
)
