#!/usr/bin/env bash
# Fails if a program or library needs a newer glibc than the one whose sysroot environment.yml pins, since it would
# then not start where the archive and the image promise to.
# usage: check_glibc.sh OBJDUMP FILE_OR_FOLDER...
set -euo pipefail
objdump=$1
oldest=$(sed -n 's/.*sysroot_linux-64=//p' "$(dirname "$0")/../environment.yml")

status=0
while IFS= read -r -d '' file; do
  # The ABI_ versions, as of packed relocations, all came after 2.34.
  needed=$("$objdump" --private-headers "$file" | sed -n 's/.* GLIBC_\([0-9.]\+\|ABI_.*\)$/\1/p' | sort -V | tail -n 1)
  if ! sort -V --check=quiet <<<"$needed"$'\n'"$oldest"; then
    echo "$file needs GLIBC_$needed, and must run with glibc $oldest" >&2
    status=1
  fi
done < <(find "${@:2}" -type f -print0)
exit $status
