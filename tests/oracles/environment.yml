# The other programs that judge Whittle's results. ./run makes this environment on first use, with no package from PyPI
# but those that are listed: OpenVINO would bring its telemetry client.
name: whittle-oracles
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.15
  - pip
  - pytest=9.1.1
  - pip:
      # onnx's wheel has its node tests.
      - onnx==1.22.0
      - onnxruntime==1.32.0
      - openvino==2026.4.1
      - scikit-learn==1.9.1
      - skl2onnx==1.20.0
      # What those need
      - cloudpickle==3.1.3
      - flatbuffers==26.12.11
      - joblib==1.6.0
      - ml_dtypes==0.7.0
      - narwhals==2.31.0
      - numpy==2.4.6
      - protobuf==7.37.1
      - scipy==1.17.1
      - threadpoolctl==3.8.0
      - typing_extensions==4.16.0
