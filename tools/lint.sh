#!/usr/bin/env bash
# Runs the linters, or with --format formats the sources. ./run lint builds first, for the generated code.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=tools/environment.sh
source tools/environment.sh
with_python() { with_tools_of client/python/environment.yml "$@"; }

folders=(client core deploy kernels rpc server tests tools)
mapfile -t sources < <(find "${folders[@]}" -name '*.cc' -o -name '*.h')
mapfile -t scripts < <(find "${folders[@]}" -name '*.sh' -o -name '*.bash')
mapfile -t python_sources < <(find client deploy tools -name '*.py' -not -path '*/tests/*' -not -path '*/v1/*')

if [[ ${1:-} == --format ]]; then
  clang-format -i "${sources[@]}"
  buf format --write proto
  with_python ruff format --quiet "${folders[@]}"
  exit
fi

step() {
  echo "lint: $1"
  "${@:2}"
}

step clang-format clang-format --dry-run --Werror "${sources[@]}"
step "buf format" buf format --diff --exit-code proto
step "buf lint" buf lint proto
step "buf breaking" buf breaking proto --against tests/released_protocol.binpb
step shellcheck shellcheck --external-sources run .ci/run "${scripts[@]}"
step "ruff format" with_python ruff format --quiet --diff "${folders[@]}"
step ruff with_python ruff check --quiet "${folders[@]}"
step mypy with_python mypy --config-file client/python/pyproject.toml --cache-dir build/mypy "${python_sources[@]}"
step layers tools/check_layers.sh .
step clang-tidy tools/tidy.sh
echo "lint: clean"
