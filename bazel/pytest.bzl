"""pytest_test: Python tests against the built programs, run by the environment's Python."""

def pytest_test(name, srcs, data = [], env = {}, **kwargs):
    """Runs pytest on some files.

    Args:
      name: the test's name.
      srcs: the test files.
      data: what they need besides the harness and the programs.
      env: further environment variables.
      **kwargs: passed to sh_test.
    """
    native.sh_test(
        name = name,
        srcs = ["//bazel:pytest.sh"],
        args = ["$(rootpath %s)" % src for src in srcs],
        data = srcs + data + [
            "//:pyproject.toml",
            "//client/cli:gpulane",
            "//proto:gpulane.protoset",
            "//server:gpulaned",
            "//tests:harness",
        ],
        env = env | {
            "GPULANE": "$(rootpath //client/cli:gpulane)",
            "GPULANED": "$(rootpath //server:gpulaned)",
            "GPULANE_PROTOSET": "$(rootpath //proto:gpulane.protoset)",
        },
        **kwargs
    )
