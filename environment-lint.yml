# The linters, and clangd. Only tools/lint installs these.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - buf=1.66.0
  - buildifier=8.5.1
  - clang=22.1.0
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - mypy=1.20.0
  - python=3.12.15
  - ruff=0.16.9
  - shellcheck=0.11.0
