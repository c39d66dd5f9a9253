# Everything that builds, tests and lints Whittle. ./run makes this environment on first use.
name: whittle
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - cxx-compiler=2.0.0
  - gxx=15.3.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  # The oldest glibc that the programs run on. Unpinned, it would follow the machine that builds them.
  - sysroot_linux-64=2.34
  # Libraries
  - cli11=2.7.2
  - fmt=12.1.0
  - libboost-devel=1.91.0
  - libcurl=8.23.0
  - libgrpc=1.82.1
  - libonnx=1.22.0
  - libopentelemetry-cpp=1.27.0
  - libprotobuf=7.35.1
  - libseccomp=2.6.0
  - libzip=1.12.1
  - openssl=3.6.5
  - prometheus-cpp=1.3.0
  - zlib=1.3.2
  # OpenCL. The loader reads only this environment's vendors folder: ocl-icd-system links the
  # system's folder into it, without which a GPU node would silently run PoCL.
  - ocl-icd=2.3.4
  - ocl-icd-system=1.0.0
  - opencl-headers=2025.06.13
  - pocl-cpu=7.1
  # Tests and the demo
  - curl=8.23.0
  - grpcurl=1.9.3
  - gtest=1.18.0
  - jq=1.8.2
  # Fuzzing and sanitizers. clang-22 also holds the built-in headers that clang-tidy needs.
  - clang-22=22.1.*
  - compiler-rt22=22.1.*
  # Linters
  - buf=1.66.0
  - clang-tools=22.1.0
  - shellcheck=0.11.0
  # ONNX Runtime. conda-forge's build is some releases behind, and gives only the headers: the library is the one in
  # Microsoft's wheel, which has none.
  - onnxruntime-cpp=1.24.2=*cpu*
  - python=3.12.15
  - pip
  - pip:
      - onnxruntime==1.32.0
