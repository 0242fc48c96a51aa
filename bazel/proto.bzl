"""C++ code from the .proto files of the calling package, which is also their import root."""

def cc_proto(name, srcs, imports = [], grpc = False, deps = [], **kwargs):
    """Generates and compiles messages or gRPC stubs.

    Args:
      name: the library's name.
      srcs: .proto files.
      imports: the .proto files that `srcs` import.
      grpc: generate the services' stubs, and not the messages.
      deps: the libraries of the messages that the generated code uses.
      **kwargs: passed to cc_library.
    """
    suffix = ".grpc.pb" if grpc else ".pb"
    stems = [src.removesuffix(".proto") + suffix for src in srcs]
    generator = "--plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) --grpc_out" if grpc else "--cpp_out"
    folder = "./{}/{}".format(native.package_relative_label(name).workspace_root, native.package_name())
    native.genrule(
        name = name + "_sources",
        srcs = srcs + imports,
        outs = [stem + extension for stem in stems for extension in (".h", ".cc")],
        cmd = "protoc -I{} {}=$(RULEDIR) {}".format(folder, generator, " ".join(srcs)),
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        includes = ["."],
        deps = deps + ["@env//:grpc" if grpc else "@env//:protobuf"],
        **kwargs
    )
