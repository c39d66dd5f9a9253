#!/usr/bin/env bash
# With the download out of reach, the demo says so and optimizes the sample on OpenCL.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

WHITTLE_BUILD_DIR=$1 WHITTLE_DEMO_DIR=$scratch WHITTLE_CACHE=$scratch HF_ENDPOINT=file://$scratch/nowhere \
  "$(dirname "$0")/../../tools/demo.sh" | tee "$scratch/screen"
grep -q "uses a small sample" "$scratch/screen"
grep -qE "^fp32 +sample.onnx +2 " "$scratch/screen"
grep -q "on OpenCL device" "$scratch/screen"
test -s "$scratch/variants/sample_q4f16.onnx"
