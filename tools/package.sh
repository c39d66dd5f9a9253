#!/usr/bin/env bash
# Makes build/package: a relocatable archive of the programs, a wheel with them and one without, and their checksums.
# ./run package builds first.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(build/bin/whittle --version | cut -d' ' -f2)
name=whittle-$version-linux-x86_64
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

rm -rf build/package
mkdir build/package
cmake --install build --component programs --prefix "$staging/$name" >/dev/null
tar --create --gzip --file "build/package/$name.tar.gz" --directory "$staging" --owner 0 --group 0 --sort name "$name"

for project in . client/python; do python -m build --quiet --wheel --outdir build/package "$project"; done

(cd build/package && sha256sum -- *.tar.gz *.whl >SHA256SUMS)
du -h "$PWD"/build/package/*
