# The optimizers that `./run bench peers` measures. They come from PyPI, as their users get them.
name: whittle-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.15
  - huggingface_hub=1.32.0
  - matplotlib-base=3.11.2
  - pip
  - time=1.9
  - pip:
      - onnx==1.22.0
      - onnxruntime==1.32.0
      - onnxscript==0.7.2
      - onnxsim==0.8.1
      - onnxslim==0.1.98
      # What those need
      - colorama==0.4.6
      - flatbuffers==26.12.11
      - ml_dtypes==0.7.0
      - mpmath==1.3.0
      - onnx-ir==1.2.0
      - protobuf==7.37.1
      - sympy==1.14.0
