#!/usr/bin/env bash
# Everything that ships needs no newer glibc than is promised, and the installed tree works by itself.
set -euo pipefail
root=$(dirname "$0")/../..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
objdump=$CONDA_PREFIX/bin/x86_64-conda-linux-gnu-objdump

cmake --install "$1" --component programs --prefix "$scratch/tree" >/dev/null
"$root/tools/check_glibc.sh" "$objdump" "$scratch/tree/bin" "$scratch/tree/lib"
"$1/tools/text-to-onnx" <"$root/tools/sample.onnxtxt" >"$scratch/in.onnx"
env -i "$scratch/tree/bin/whittle" optimize "$scratch/in.onnx" "$scratch/out.onnx" --verify --quiet

# The check must find a program that asks for a later version.
LC_ALL=C sed 's/GLIBC_2\.34/GLIBC_2.38/' "$scratch/tree/bin/whittle" >"$scratch/newer"
if "$root/tools/check_glibc.sh" "$objdump" "$scratch/newer" 2>"$scratch/complaint"; then exit 1; fi
grep -q "needs GLIBC_2.38" "$scratch/complaint"
