#!/usr/bin/env bash
# Runs the linters, or with --format formats the sources. ./run lint builds first, for the generated headers.
set -euo pipefail
cd "$(dirname "$0")/.."

folders=(client core kernels proto server tests tools)
mapfile -t sources < <(find "${folders[@]}" -name '*.cc' -o -name '*.h')
mapfile -t scripts < <(find "${folders[@]}" -name '*.sh')

if [[ ${1:-} == --format ]]; then
  clang-format -i "${sources[@]}"
  buf format --write proto
  exit
fi

step() {
  echo "lint: $1"
  "${@:2}"
}

step clang-format clang-format --dry-run --Werror "${sources[@]}"
step "buf format" buf format --diff --exit-code proto
step "buf lint" buf lint proto
step "buf breaking" buf breaking proto --against proto/released.binpb
step shellcheck shellcheck --external-sources run .ci/run "${scripts[@]}"
step layers tools/check_layers.sh .
step clang-tidy tools/tidy.sh
echo "lint: clean"
