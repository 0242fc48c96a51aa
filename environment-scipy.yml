# SciPy with its own tests. Only tests/scipy/run.sh installs these.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - grpcio=1.80.0
  - hypothesis=6.170.1
  - numpy=2.5.5
  - protobuf=6.33.5
  - pytest=9.1.1
  - python=3.14.8
  - scipy=1.16.3
  - scipy-tests=1.16.3
