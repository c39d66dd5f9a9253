#!/usr/bin/env bash
# Process 1 of a Kubernetes node's namespaces: it gives the node a network, cgroups and folders of its own, and waits.
# usage: node.sh FOLDER ADDRESS CONTROLLERS...
set -euo pipefail
folder=$1
address=$2

mount -t sysfs none /sys
mount -t tmpfs none /sys/fs/cgroup
for controller in "${@:3}"; do
  mkdir "/sys/fs/cgroup/${controller#name=}"
  mount -t cgroup -o "$([[ $controller == name=* ]] && echo none,)$controller" none "/sys/fs/cgroup/${controller#name=}"
done
mount -t tmpfs none /run
for path in /var/lib /var/log; do
  mkdir -p "$folder$path"
  mount --bind "$folder$path" "$path"
done
# The kubelet would change these for the whole machine, so it gets copies.
for setting in kernel/keys/root_max{bytes,keys} kernel/panic{,_on_oops} vm/{overcommit_memory,panic_on_oom}; do
  cat "/proc/sys/$setting" >"/run/${setting##*/}"
  mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
done
mount --make-rshared /

hostname node
ip link set lo up
ip link add uplink type bridge
ip address add "$address/24" dev uplink
ip link set uplink up
ip route add default dev uplink

touch "$folder/ready"
# Bash reaps orphans while it waits.
while true; do sleep 60; done
