#!/usr/bin/env bash
# The layering check passes a good include, and names each bad one.
set -euo pipefail
check=$(realpath "$(dirname "$0")/../../tools/check_layers.sh")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch"/{client,core/ir,kernels,proto,rpc,server}

echo '#include "core/base/error.h"' >"$scratch/core/ir/a.cc"
"$check" "$scratch"

for header in core/ops/op_def.h onnx/onnx_pb.h CL/cl.h grpcpp/grpcpp.h; do
  echo "#include <$header>" >"$scratch/core/ir/a.cc"
  if said=$("$check" "$scratch"); then exit 1; fi
  [[ $said == "core/ir/a.cc:1: this folder may not include $header" ]]
done

: >"$scratch/core/ir/a.cc"
touch "$scratch/proto/a.h"
if said=$("$check" "$scratch"); then exit 1; fi
[[ $said == "proto/a.h: this folder holds .proto files alone" ]]
