#!/usr/bin/env bash
# Installs what the deployment tests need, and runs them. The arguments go to pytest.
# `./run test deploy` first builds the programs and makes the packages.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
root=$(dirname "$(dirname "$here")")
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"
[[ $EUID -eq 0 && -e /etc/debian_version ]] || die "these tests build and run images, and need root on Debian"

debian=$WHITTLE_CACHE/debian-12
unpacked=$WHITTLE_CACHE/debian-services

install_packages() {
  type -P buildah debootstrap git ip iptables runc >/dev/null && [[ -e $unpacked ]] && return
  say "installing buildah, containerd, debootstrap, Prometheus and some tools"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    buildah debootstrap git iproute2 iptables runc >/dev/null
  # These are only unpacked, since installing them would start services.
  rm -rf "$unpacked" "$unpacked.partial"
  mkdir "$unpacked.partial"
  (
    cd "$unpacked.partial"
    apt-get download -qq -o APT::Sandbox::User=root containerd containernetworking-plugins prometheus
    for package in ./*.deb; do dpkg --extract "$package" .; done
  )
  mv "$unpacked.partial" "$unpacked"
}

# The tests' base images, and the bare machine on which they try the archive.
make_debian() {
  [[ -e $debian ]] && return
  say "making a minimal Debian in $debian"
  rm -rf "$debian.partial"
  debootstrap --variant=minbase bookworm "$debian.partial" >/dev/null
  rm "$debian.partial"/var/cache/apt/archives/*.deb
  mv "$debian.partial" "$debian"
}

# Prints the folder of an environment such as a user of the C++ client has: docs/packages.md lists these packages.
make_consumer_environment() {
  local wanted='cmake|cxx-compiler|fmt|gxx|libgrpc|libonnx|libprotobuf|libzip|ninja|ocl-icd|opencl-headers|openssl|zlib'
  grep -E "^[a-z]|^  - (conda-forge|nodefaults|($wanted)=.*)$" "$root/environment.yml" >"$root/build/consumer.yml"
  environment_of "$root/build/consumer.yml"
}

install_packages
make_debian
WHITTLE_TEST_CONSUMER=$(make_consumer_environment)
WHITTLE_TEST_MICROMAMBA=$(find_micromamba)
export WHITTLE_TEST_CONSUMER WHITTLE_TEST_MICROMAMBA WHITTLE_TEST_DEBIAN=$debian PATH=$unpacked/usr/bin:$PATH
export WHITTLE_TEST_CNI=$unpacked/usr/lib/cni
export MLFLOW_DISABLE_TELEMETRY=true ORT_DISABLE_TELEMETRY=1
with_tools_of "$here/environment.yml" pytest "$here" "$@"
