# Each target runs its seeds as a test, and with --config=fuzz is a libFuzzer program.
config_setting(
    name = "fuzzing",
    define_values = {"fuzz": "1"},
)

cc_library(
    name = "driver",
    testonly = True,
    srcs = select({
        ":fuzzing": ["coverage.cc"],
        "//conditions:default": ["replay.cc"],
    }),
    hdrs = ["target.h"],
    linkopts = select({
        ":fuzzing": ["$(libfuzzer)"],
        "//conditions:default": [],
    }),
    deps = ["//base:small_file"],
    alwayslink = True,
)

[
    cc_test(
        name = name,
        size = "small",
        srcs = [name + ".cc"] + (["request_maker.h"] if name == "planning" else []),
        args = ["$(rootpath %s)" % seed for seed in glob(["seeds/%s/*" % name])],
        data = glob(["seeds/%s/*" % name]),
        deps = [":driver"] + deps,
    )
    for name, deps in {
        "chain": [
            "//client/cli/operands",
            "//client/cli/steps",
        ],
        "frames": [
            "//base:frames",
            # The codec refers to every operation, and each to its kernels.
            "//gpu/device:discovery",
            "//server/codec",
        ],
        "media": [
            "//client/formats/image",
            "//client/formats/sound",
            "//client/formats/tiff",
        ],
        "npy": ["//client/formats"],
        "planning": [
            # An Op refers to its kernels for every device, though only the CPU's run here.
            "//gpu/device:discovery",
            "//gpu/device/cpu",
            "//gpu/flow",
            "//server/codec",
        ],
        "table": ["//client/formats"],
    }.items()
]
