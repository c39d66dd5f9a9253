#!/usr/bin/env bash
# Holds the includes of the tree given to the layers of docs/architecture.md.
set -euo pipefail
cd "$1"

# The lowest folders of core, in order. Every folder of core may include those of them that stand before it.
foundation=(base api sym tensor ir ops)
programs='fmt/|rpc/|core/(base|api|ir|onnx|pipeline|job)/|absl/|CLI/|google/protobuf/|grpcpp/|whittle/'

# What else each folder may include besides itself, as a regular expression over header paths.
declare -A may_include=(
  [kernels/api]='kernels/formulas/'
  [kernels/cpu]='kernels/(api|formulas)/'
  [kernels/opencl]='kernels/(api|cpu)/|CL/|embedded_sources'
  [kernels/check]='kernels/|clblast|cublas|cuda_'
  [core/base]='openssl/'
  [core/api]='$'
  [core/sym]='$'
  [core/tensor]='kernels/cpu/formulas\.h'
  [core/ir]='$'
  [core/ops]='kernels/api/'
  [core/numpy]='boost/locale/'
  [core/onnx]='kernels/api/overloaded|onnx/|google/protobuf/|schema_factories'
  [core/fold]='kernels/(api/|cpu/cpu_backend|opencl/opencl_backend)'
  [core/infer]='core/fold/'
  [core/rewrite]='core/(fold|infer)/'
  [core/axes]='core/rewrite/'
  [core/rules]='core/(fold|rewrite|axes)/'
  [core/passes]='core/(fold|infer|rewrite|axes)/|kernels/api/overloaded'
  [core/targets]='core/(fold|infer|rewrite|axes|rules)/'
  [core/opset]='$'
  [core/interface]='core/numpy/|core/onnx/metadata\.h|boost/algorithm/'
  [core/runtime]='core/fold/|core/onnx/(import|export)\.h|linux/'
  [core/runtime/program]='core/runtime/(channel|measuring|types)\.h|onnx/|onnxruntime/'
  [core/verify]='core/numpy/|core/onnx/(import|metadata)\.h|core/runtime/(session|types)\.h'
  [core/measure]='core/(numpy|verify)/|core/onnx/export\.h|core/runtime/(measuring|session|types)\.h'
  [core/convert]='core/fold/|boost/(graph|pending)/'
  [core/quantize]='core/fold/|core/convert/holds\.h|boost/pending/'
  [core/pipeline]='core/(onnx|fold|infer|rewrite|rules|passes|targets|opset|interface|runtime)/'
  [core/job]='core/'
  [rpc]='fmt/|core/(base|api)/|absl/|CLI/|google/|grpcpp/|openssl/|whittle/'
  [server]="$programs|boost/|grpc/|linux/|netinet/|openssl/|opentelemetry/|prometheus/|core/tensor/"
  [client]="$programs|boost/json|curl/|openssl/|triton/"
)
for layer in "${!may_include[@]}"; do
  [[ $layer == core/* ]] || continue
  may_include[$layer]+='|fmt/'
  for lower in "${foundation[@]}"; do
    [[ $layer == "core/$lower" ]] && break
    may_include[$layer]+="|core/$lower/"
  done
done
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
done < <(grep -rnE --include='*.cc' --include='*.h' '^#include' client core kernels rpc server |
  sed -E 's/#include [<"]([^>"]+).*/\1/')

while read -r file; do
  echo "$file: this folder holds .proto files alone"
  faults=1
done < <(find proto -type f -not -name '*.proto')
exit $faults
