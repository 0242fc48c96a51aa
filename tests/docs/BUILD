load("//bazel:pytest.bzl", "pytest_test")

# The manual's C++, less its #include lines, and calling the test's own daemon.
genrule(
    name = "snippets_inc",
    srcs = ["//:manual"],
    outs = ["snippets.inc"],
    cmd = """for page in $(SRCS); do
      [[ $$page != *.md ]] || sed -n '/^```cpp/,/^```$$/ { /^```\\|^#include/!p }' $$page
    done | sed 's/Client::Connect()/Client::Connect(address)/' >$@""",
)

cc_binary(
    name = "snippets",
    testonly = True,
    srcs = [
        "snippets.cc",
        "snippets.inc",
    ],
    deps = ["//client"],
)

pytest_test(
    name = "test_manual",
    srcs = ["test_manual.py"],
    data = [
        "stand_ins.sh",
        ":snippets",
        "//:.bazelrc",
        "//:dist",
        "//:gpu_tests",
        "//:manual",
        "//:wheels",
        "//client/python:project",
        "//examples:demo",
        "//examples:samples",
    ],
)

pytest_test(
    name = "test_names",
    srcs = ["test_names.py"],
    data = [
        "//:manual",
        "//client/python:package",
    ],
)

pytest_test(
    name = "test_pictures",
    srcs = ["test_pictures.py"],
    data = [
        "//client/python:package",
        "//examples:pictures",
        "//examples:samples",
    ],
)
