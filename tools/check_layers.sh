#!/usr/bin/env bash
# Holds the includes of the tree given to the layers of docs/architecture.md.
set -euo pipefail
cd "$1"

# What each folder may include besides itself, as a regular expression over header paths.
declare -A may_include=(
  [kernels/api]='kernels/formulas/'
  [kernels/cpu]='kernels/(api|formulas)/'
  [kernels/opencl]='kernels/(api|cpu)/|CL/|embedded_sources'
  [kernels/check]='kernels/|clblast|cublas|cuda_'
  [core/base]='fmt/|openssl/'
  [core/sym]='fmt/|core/base/'
  [core/tensor]='fmt/|core/base/'
  [core/ir]='fmt/|core/(base|sym|tensor)/'
  [core/ops]='fmt/|core/(base|sym|tensor|ir)/|kernels/api/'
  [core/eval]='fmt/|core/(base|sym|tensor|ir|ops)/|kernels/(api/|cpu/cpu_backend|opencl/opencl_backend)'
  [core/onnx]='fmt/|core/(base|sym|tensor|ir|ops)/|kernels/api/|onnx/|google/protobuf/'
  [core/rewrite]='fmt/|core/(base|sym|tensor|ir|ops|eval)/'
  [core/axes]='fmt/|core/(base|sym|tensor|ir|ops|rewrite)/'
  [core/rules]='fmt/|core/(base|sym|tensor|ir|ops|eval|rewrite|axes)/'
  [core/passes]='fmt/|core/(base|sym|tensor|ir|ops|eval|rewrite|axes|rules)/|kernels/api/'
  [core/runtime]='fmt/|core/(base|sym|tensor|ir|eval)/|core/onnx/(import|export)\.h'
  [core/runtime/program]='core/(base|tensor)/|core/runtime/(channel|types)\.h|onnx/|onnxruntime/'
  [core/verify]='fmt/|core/(base|sym|tensor|ir)/|core/onnx/(import|metadata)\.h|core/runtime/(session|types)\.h'
  [core/pipeline]='fmt/|boost/algorithm/|core/([^o]|ops/|onnx/(import|export|locations|metadata|onnx_schemas)\.h)'
  [proto]='fmt/|core/base/|absl/|CLI/|google/|grpcpp/|openssl/|whittle/'
  [server]='fmt/|core/|proto/|absl/|boost/|CLI/|google/protobuf/|grpc(pp)?/|openssl/|prometheus/|whittle/'
  [client]='fmt/|core/|proto/|absl/|CLI/|google/protobuf/|grpcpp/|whittle/'
)
# The C and C++ libraries, and POSIX.
everywhere='(sys/)?[a-z_]+(\.h)?$'

faults=0
while IFS=: read -r file line header; do
  layer=$(dirname "$file")
  while [[ $layer != . && ! -v may_include[$layer] ]]; do layer=$(dirname "$layer"); done
  if [[ $layer == . || ! $header =~ ^($layer/|$everywhere|${may_include[$layer]}) ]]; then
    echo "$file:$line: this folder may not include $header"
    faults=1
  fi
done < <(grep -rnE --include='*.cc' --include='*.h' '^#include' client core kernels proto server |
  sed -E 's/#include [<"]([^>"]+).*/\1/')
exit $faults
