#!/usr/bin/env bash
# Starts a server, and has it make five variants of a model, with their weights computed on OpenCL.
# usage: demo.sh [MODEL]
set -euo pipefail
tools=$(dirname "$(realpath "$0")")
build=${WHITTLE_BUILD_DIR:-$(dirname "$tools")/build}
folder=${WHITTLE_DEMO_DIR:-$build/demo}
published=all-MiniLM-L6-v2
url=${HF_ENDPOINT:-https://huggingface.co}/Xenova/$published/resolve/main/onnx/model.onnx
mkdir -p "$folder"

# Sets `model` to the published one, which is downloaded once, or to the sample.
choose_model() {
  model=${WHITTLE_CACHE:-$folder}/models/$published/model.onnx
  [[ -f $model ]] && return
  echo "Downloading the sentence encoder $published (90 MB) from Hugging Face"
  if curl --fail --location --progress-bar --connect-timeout 10 --speed-limit 1000 --speed-time 60 --create-dirs \
    --output "$model.partial" "$url"; then
    mv "$model.partial" "$model"
    return
  fi
  rm -f "$model.partial"
  echo "The download failed, so this uses a small sample model instead (tools/sample.onnxtxt)."
  model=$folder/sample.onnx
  "$build/tools/text-to-onnx" <"$tools/sample.onnxtxt" >"$model"
}

# Sets `address`. The server stops when this script ends.
start_server() {
  local log=$folder/whittled.log
  : >"$log"
  "$build/bin/whittled" --listen 127.0.0.1:0 --metrics-listen "" --workers 1 --spool-dir "$folder" 2>"$log" &
  server=$!
  trap 'kill "$server" 2>/dev/null && wait "$server"' EXIT
  until address=$(sed -n 's/.*listening on //p' "$log") && [[ -n $address ]]; do
    kill -0 "$server" 2>/dev/null || { cat "$log" >&2 && exit 1; }
    sleep 0.05
  done
}

if [[ $# -gt 0 ]]; then model=$1; else choose_model; fi
start_server
printf '\nOptimizing %s through whittled at %s\n\n' "$model" "$address"
"$build/bin/whittle" optimize "$model" -o "$folder/variants" --variants fp32,fp16,q8,q4,q4f16 --target onnxruntime \
  --server "$address" --device opencl
