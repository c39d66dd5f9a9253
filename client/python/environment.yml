# What builds, tests and lints the Python client. ./run makes this environment on first use.
name: whittle-python
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.15
  # The client's own dependencies
  - googleapis-common-protos=1.75.5
  - grpcio=1.78.1
  - huggingface_hub=1.32.0
  - onnx=1.21.0
  - protobuf=6.33.5
  - tqdm=4.70.1
  # Building
  - grpcio-tools=1.78.1
  - hatchling=1.32.4
  - python-build=1.6.1
  # Tests and linters
  - bubblewrap=0.11.1
  - mypy=1.20.0
  - opentelemetry-proto=1.45.1
  - pytest=9.1.1
  - ruff=0.16.9
  - types-protobuf=6.32.1.20260221
