"""What generators for other languages find in the contract."""

import os
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet


def test_each_file_names_its_go_and_java_packages():
    descriptors = FileDescriptorSet.FromString(Path(os.environ["GPULANE_PROTOSET"]).read_bytes())
    files = [file for file in descriptors.file if file.name.startswith("gpulane/")]
    assert "gpulane/v1/service.proto" in [file.name for file in files]
    for file in files:
        assert file.options.go_package == "gpulane/v1;gpulanev1", file.name
        assert file.options.java_package == "gpulane.v1", file.name
        assert file.options.java_multiple_files, file.name
        assert file.options.java_outer_classname == f"{Path(file.name).stem.title()}Proto"
