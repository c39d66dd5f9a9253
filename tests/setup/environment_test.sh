#!/usr/bin/env bash
# The set-up on a machine with no conda installer, against a local mirror. The mirror's "micromamba" is a
# script that records its use, and the pinned checksum is swapped for that script's.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/bin"
for tool in bash cat chmod curl cut dirname flock mkdir mv rm sha256sum touch uname; do
  ln -s "$(type -P "$tool")" "$scratch/bin/"
done
stand_in=$scratch/mirror/2.9.0-0/micromamba-linux-64
mkdir -p "$(dirname "$stand_in")"
cat >"$stand_in" <<SCRIPT
#!/bin/sh
echo "\$*" >>"$scratch/calls"
while [ "\$1" != --prefix ]; do shift; done
mkdir -p "\$2"
SCRIPT

# Prints the environment's folder. The arguments are the mirror, the checkout and, if given, the checksum.
enter() (
  export PATH=$scratch/bin WHITTLE_CACHE=$scratch/cache WHITTLE_MICROMAMBA_MIRROR=file://$scratch/$1
  # shellcheck source=tools/environment.sh
  source "$checkout/tools/environment.sh"
  MICROMAMBA_SHA256=${3:-$MICROMAMBA_SHA256}
  enter_environment "$2"
  echo "$CONDA_PREFIX"
)

fail() { echo "FAILED: $*" && exit 1; }

expect_refusal() {
  local said
  if said=$(enter "$1" "$checkout" 2>&1); then fail "set-up went on with the mirror '$1'"; fi
  [[ $said == *"$2"*"install micromamba, mamba or conda"* ]] || fail "unexpected message: $said"
  [[ ! -e $scratch/calls ]] || fail "an unchecked download was run"
}

expect_refusal nowhere "could not download"
expect_refusal mirror "pinned checksum"

first=$(enter mirror "$checkout" "$(sha256sum <"$stand_in" | cut -c1-64)")
grep -qF -- "--file $checkout/environment.yml" "$scratch/calls" || fail "the installer was not given environment.yml"

mkdir "$scratch/clone"
cp "$checkout/environment.yml" "$scratch/clone/"
[[ $(enter nowhere "$scratch/clone") == "$first" && $(wc -l <"$scratch/calls") -eq 1 ]] || fail "a clone made its own"
echo "  - zlib" >>"$scratch/clone/environment.yml"
[[ $(enter nowhere "$scratch/clone") != "$first" ]] || fail "a changed environment.yml kept the old environment"
