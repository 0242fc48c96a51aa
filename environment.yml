# Everything that builds and tests gpulane. ./bazelw installs it on first use.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - bazel=7.7.1
  - gxx_linux-64=14.4.0
  - sysroot_linux-64=2.28
  - libstdcxx=16.2.0
  - pkg-config=0.29.2
  - patchelf=0.19.2
  # CUDA Toolkit
  - cuda-version=13.0
  - cuda-nvcc=13.0.88
  - cuda-cudart-dev=13.0.96
  - cuda-cudart-static=13.0.96
  - cuda-cccl=13.0.85
  - cuda-nvtx-dev=13.0.85
  - libcufft-dev=12.0.0.61
  # Libraries
  - libgrpc=1.78.1
  - libprotobuf=6.33.5
  - libabseil=20260107.1
  - gperftools=2.18.1
  - openssl=3.6.5
  - prometheus-cpp=1.3.0
  - libhwy=1.4.0
  - libiconv=1.18
  - libsndfile=1.2.2
  - libpng=1.6.59
  - libjpeg-turbo=3.2.0
  - libtiff=4.7.2
  - zlib=1.3.2
  - cli11=2.7.2
  - fast_float=8.1.0
  # The Python package's wheel
  - hatchling=1.32.4
  - pip=26.2.1
  # Tests
  - gtest=1.17.0
  - gmock=1.17.0
  - grpcurl=1.9.3
  - python=3.12.15
  - numpy=2.5.4
  - scipy=1.18.1
  - grpcio=1.78.1
  - protobuf=6.33.5
  - pillow=12.3.0
  - pytest=9.1.1
  - tifffile=2026.9.20
  - nodejs=24.16.0
  - zsh=5.9
  - fish=4.6.0
  - dask-core=2026.8.0
  - distributed=2026.8.0
  - traefik=3.7.1
  - kustomize=5.8.1
