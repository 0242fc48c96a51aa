load("//bazel:pytest.bzl", "pytest_test")

TESTS = glob(["test_*.py"])

cc_binary(
    name = "trapping_daemon",
    testonly = True,
    srcs = ["trapping_daemon.cc"],
    dynamic_deps = ["//gpu:shared"],
    visibility = ["//:__pkg__"],
    deps = [
        "//gpu/ops",
        "//server/process",
        "//tests/unit:watched_device",
    ],
)

cc_binary(
    name = "modest_daemon",
    testonly = True,
    srcs = ["modest_daemon.cc"],
    dynamic_deps = ["//gpu:shared"],
    visibility = ["//:__pkg__"],
    deps = ["//server/process"],
)

cc_binary(
    name = "libearly_thread.so",
    testonly = True,
    srcs = ["early_thread.cc"],
    linkshared = True,
)

# The files of the source tree that some tests read.
READS = {
    "test_alerts.py": ["//deploy:files"],
    "test_contract.py": [
        "//proto:contract",
        "//proto:released.binpb",
    ],
    "test_dashboard.py": ["//deploy:files"],
    "test_deploy.py": [
        "//:docs/daemon.md",
        "//:docs/operating.md",
        "//deploy:files",
    ],
}

# The further programs that some tests need, by the variables that name them.
NEEDS = {
    "test_faults.py": {
        "GPULANE_TRAP": "//gpu/testing:libgpulane_trap.so",
        "GPULANE_TRAPPING_DAEMON": ":trapping_daemon",
    },
    "test_monitoring.py": {"GPULANE_TRACER": "//gpu/testing:libgpulane_tracer.so"},
    "test_preloading.py": {"GPULANE_EARLY_THREAD": ":libearly_thread.so"},
}

[
    pytest_test(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = NEEDS.get(source, {}).values() + READS.get(source, []),
        env = {name: "$(rootpath %s)" % label for name, label in NEEDS.get(source, {}).items()},
        # It acts as other users, and the sandbox has only one.
        tags = ["no-sandbox"] if source == "test_operators.py" else [],
    )
    for source in TESTS
]

filegroup(
    name = "for_gpu_hosts",
    srcs = [source for source in TESTS if source not in READS.keys() + [
        "test_grpcurl.py",
        "test_preloading.py",
        "test_tls.py",
    ]],
    visibility = ["//tests:__pkg__"],
)
