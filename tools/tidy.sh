#!/usr/bin/env bash
# Runs clang-tidy on each source file that has not passed in its present form. A pass is remembered under a
# digest of the file, our headers that it includes, its compiler flags, the checks and the environment.
set -euo pipefail
script=$(realpath "$0")
root=$(dirname "$(dirname "$script")")
passes=${WHITTLE_CACHE:?run this through ./run lint}/clang-tidy
cd "$root/build"

digest_of() {
  local source=$1 object command
  {
    read -r object
    read -r command
  } < <(jq -r --arg file "$source" 'first(.[] | select(.file == $file)) | .output, .command' compile_commands.json)
  {
    echo "${command//$root/}"
    cat "$root/.clang-tidy" "$source"
    ninja -t deps "${object#"$root/build/"}" | sed -n 's/^    //p' | grep -vF "$CONDA_PREFIX" | xargs -d '\n' cat
  } | sha256sum | cut -c1-32
}

check_one() {
  local pass findings
  pass=$passes/$(digest_of "$1")
  [[ -e $pass ]] && return
  if ! findings=$(clang-tidy -p . --quiet --extra-arg=-Wno-error --extra-arg="-isystem$CONDA_PREFIX/include" "$1" 2>&1); then
    echo "$findings"
    return 1
  fi
  touch "$pass"
}

if [[ $# -eq 1 ]]; then
  check_one "$1"
else
  mkdir -p "$passes"
  jq -r --arg built "$root/build/" '.[].file | select(startswith($built) | not)' compile_commands.json | sort -u |
    xargs -d '\n' -n 1 -P "$(nproc)" "$script"
fi
