#!/usr/bin/env bash
# Runs the benchmarks of docs/performance.md. ./run bench builds the programs first.
# usage: bench.sh [peers [MODEL|FOLDER...] | precision [MODEL INPUTS.npz...] | kernels [DEVICE] | load [PART...]]
set -euo pipefail
root=$(dirname "$(dirname "$(realpath "$0")")")
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"

peers() { with_tools_of "$root/tools/peers/environment.yml" python "$root/tools/peers/compare.py" "$@"; }

precision() { with_tools_of "$root/tools/peers/environment.yml" python "$root/tools/peers/precision.py" "$@"; }

load() { "$root/build/tests/bench/load-test" "$@"; }

# Built alone, the folder takes the baselines that it finds.
kernels() {
  local baselines build=$root/build/kernels-alone
  baselines=$(environment_of "$root/kernels/check/environment.yml")
  cmake -S "$root/kernels" -B "$build" -G Ninja --fresh --log-level=WARNING -DCMAKE_CXX_COMPILER=g++ \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_SCAN_FOR_MODULES=OFF -DCMAKE_SKIP_RPATH=ON \
    -DCMAKE_PREFIX_PATH="$CONDA_PREFIX;$baselines" >/dev/null
  cmake --build "$build" >/dev/null
  # CLBlast brings a loader of its own, which would find no driver.
  LD_LIBRARY_PATH=$CONDA_PREFIX/lib:$baselines/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$build/whittle-kernels" bench "$@"
}

case ${1:-} in
  "") for part in peers precision kernels load; do "$part"; done ;;
  peers | precision | kernels | load) "$@" ;;
  *) die "there is no benchmark $1; give peers, precision, kernels or load" ;;
esac
