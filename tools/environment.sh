# shellcheck shell=bash
# Makes and enters the conda-forge environments: that of environment.yml, and those of the tools. Sourced by ./run.

MICROMAMBA_RELEASE=2.9.0-0
MICROMAMBA_SHA256=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
MICROMAMBA_RELEASES=https://github.com/mamba-org/micromamba-releases/releases/download

WHITTLE_CACHE=${WHITTLE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/whittle}

say() { echo "run: $*" >&2; }

die() {
  say "$*"
  exit 1
}

# Downloads the pinned micromamba to the path given.
fetch_micromamba() {
  local target=$1
  local url=${WHITTLE_MICROMAMBA_MIRROR:-$MICROMAMBA_RELEASES}/$MICROMAMBA_RELEASE/micromamba-linux-64
  local remedy="install micromamba, mamba or conda, or set WHITTLE_MICROMAMBA_MIRROR to a mirror of its releases"
  say "micromamba is not installed: fetching $url"
  mkdir -p "$(dirname "$target")"
  if ! curl --fail --location --silent --show-error --connect-timeout 20 --output "$target.partial" "$url"; then
    rm -f "$target.partial"
    die "could not download micromamba with curl; $remedy"
  fi
  if ! sha256sum --check --status <<<"$MICROMAMBA_SHA256  $target.partial"; then
    rm -f "$target.partial"
    die "the download does not have the pinned checksum; $remedy"
  fi
  chmod +x "$target.partial"
  mv "$target.partial" "$target"
}

# Prints the path of this machine's micromamba, or of the pinned one.
find_micromamba() {
  local fetched=$WHITTLE_CACHE/micromamba-$MICROMAMBA_RELEASE/micromamba
  type -P micromamba && return
  [[ -x $fetched ]] || fetch_micromamba "$fetched"
  echo "$fetched"
}

# Prints the path of a program that can make an environment.
find_installer() { type -P micromamba || type -P mamba || type -P conda || find_micromamba; }

# Makes the environment of a specification file at a prefix. The marker comes last, so that an
# interrupted attempt is started again.
create_environment() {
  local specification=$1 prefix=$2 installer
  [[ $(uname -sm) == "Linux x86_64" ]] || die "Whittle builds on Linux for x86-64, and this is $(uname -sm)"
  installer=$(find_installer) || exit
  say "making the environment of $specification in $prefix (once; it can take minutes and gigabytes)"
  rm -rf "$prefix"
  if [[ $installer == */micromamba ]]; then
    export MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$WHITTLE_CACHE/mamba}
  fi
  # Without their dependencies, so that nothing comes from PyPI that is not pinned.
  CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true PIP_NO_DEPS=1 \
    "$installer" env create --quiet --prefix "$prefix" --file "$specification" >&2 ||
    die "could not make the environment; check that conda-forge is in reach and that the disk has room"
  touch "$prefix/.complete"
}

# Prints the folder of a specification file's environment, and makes it first if need be. The folder is named by
# the file's content, so that clones share it.
environment_of() {
  local specification=$1 key prefix
  key=$(sha256sum <"$specification" | cut -c1-16)
  prefix=$WHITTLE_CACHE/env-$key
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$WHITTLE_CACHE"
    (
      flock 9
      [[ -e $prefix/.complete ]] || create_environment "$specification" "$prefix"
    ) 9>"$WHITTLE_CACHE/lock" || exit
  fi
  echo "$prefix"
}

# Enters the build environment of the checkout at the path given.
enter_environment() {
  local root=$1 prefix
  prefix=$(environment_of "$root/environment.yml") || exit
  export CONDA_PREFIX=$prefix PATH=$prefix/bin:$PATH
  export CCACHE_DIR=${CCACHE_DIR:-$WHITTLE_CACHE/ccache} CCACHE_BASEDIR=$root CCACHE_COMPILERCHECK=content
  export WHITTLE_CACHE
}

# Runs a command with the programs of a specification file's environment first on the path.
with_tools_of() {
  local prefix
  prefix=$(environment_of "$1") || exit
  PATH=$prefix/bin:$PATH "${@:2}"
}
