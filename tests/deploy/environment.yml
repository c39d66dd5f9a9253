# The real programs that `./run test deploy` tries Whittle against. buildah, containerd, debootstrap and Prometheus are Debian's.
name: whittle-deploy
channels:
  - conda-forge
  - nodefaults
dependencies:
  - auditwheel=6.6.0
  - bubblewrap=0.11.1
  - etcd=3.4.16
  - kubernetes-client=1.34.3
  - kubernetes-node=1.34.3
  - kubernetes-server=1.34.3
  - mlflow=3.10.1
  - nginx=1.31.1
  - onnxruntime=1.24.2=*cpu*
  - zsh=5.9
  # The tests themselves, and the Python client's dependencies
  - python=3.12.15
  - googleapis-common-protos=1.75.5
  - grpcio=1.78.1
  - onnx=1.21.0
  - protobuf=6.33.5
  - psutil=7.2.2
  - pytest=9.1.1
  - pyyaml=6.0.3
