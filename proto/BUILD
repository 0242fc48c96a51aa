load("//bazel:proto.bzl", "cc_proto")

package(default_visibility = [
    "//:__pkg__",
    "//bench:__pkg__",
    "//client:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

exports_files(
    ["released.binpb"],
    visibility = ["//tests:__subpackages__"],
)

CONTRACT = glob(["gpulane/v1/*.proto"])

HEALTH = ["grpc/health/v1/health.proto"]

REFLECTION = ["grpc/reflection/v1/reflection.proto"]

filegroup(
    name = "contract",
    srcs = CONTRACT,
)

cc_proto(
    name = "messages",
    srcs = CONTRACT,
)

cc_proto(
    name = "service",
    srcs = ["gpulane/v1/service.proto"],
    grpc = True,
    imports = [src for src in CONTRACT if not src.endswith("/service.proto")],
    deps = [":messages"],
)

# Always linked, because reflection can describe only the services whose descriptors are there.
cc_proto(
    name = "health_messages",
    srcs = HEALTH,
    alwayslink = True,
)

cc_proto(
    name = "health_service",
    srcs = HEALTH,
    grpc = True,
    deps = [":health_messages"],
)

cc_proto(
    name = "reflection_messages",
    srcs = REFLECTION,
)

genrule(
    name = "descriptors",
    srcs = CONTRACT + HEALTH,
    outs = ["gpulane.protoset"],
    cmd = "protoc -Iproto --include_imports --descriptor_set_out=$@ $(SRCS)",
)
