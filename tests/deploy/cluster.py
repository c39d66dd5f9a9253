"""A Kubernetes cluster of one node, in namespaces and cgroups of its own. It cannot reach the machine's network."""

import contextlib
import json
import os
import secrets
import subprocess
from pathlib import Path

import psutil

from harness import Daemon, free_port, make_certificate, run, wait_for

NODE_ADDRESS = "10.200.0.1"
PAUSE_IMAGE = "localhost/pause:1"
NAMESPACES = ["--cgroup", "--ipc", "--mount", "--net", "--pid", "--uts"]


class RefusedError(Exception):
    """This machine cannot hold a node."""


def etcd_command(folder, port):
    clients, peers = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
    flags = {
        "data-dir": folder / "etcd",
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    return ["etcd", *(f"--{name}={value}" for name, value in flags.items())]


def api_server_command(folder, port, etcd_port, certificate, key):
    flags = {
        "etcd-servers": f"http://127.0.0.1:{etcd_port}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": folder / "tokens.csv",
        "service-account-issuer": "https://localhost",
        "service-account-key-file": certificate,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.96.0.0/24",
        # No controller runs that would make each namespace's default account.
        "disable-admission-plugins": "ServiceAccount",
    }
    return ["kube-apiserver", *(f"--{name}={value}" for name, value in flags.items())]


@contextlib.contextmanager
def own_cgroups():
    """One below the test's own in each hierarchy, by its controllers."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    groups = {
        controllers: Path(f"/sys/fs/cgroup/{controllers.removeprefix('name=')}{path}", f"whittle-node-{os.getpid()}")
        for _, controllers, path in lines
        if controllers
    }
    if not groups:
        raise RefusedError("the node's set-up knows only version 1 of cgroups, and this machine has version 2")
    try:
        for group in groups.values():
            group.mkdir()
            for setting in ("cpuset.cpus", "cpuset.mems"):
                if (group / setting).exists():
                    (group / setting).write_text((group.parent / setting).read_text())
        yield groups
    finally:
        for group in groups.values():
            for folder, _, _ in os.walk(group, topdown=False):
                wait_for(lambda folder=folder: os.rmdir(folder) or True, f"{folder} to be empty")


class Namespaces(Daemon):
    """All that runs in them ends with their first process."""

    def __init__(self, folder, groups):
        self._folder = folder
        join = "".join(f"echo $$ >{group}/cgroup.procs && " for group in groups.values())
        unshare = ["unshare", *NAMESPACES, "--mount-proc", "--kill-child"]
        setup = [Path(__file__).with_name("node.sh"), folder, NODE_ADDRESS, *groups]
        super().__init__(["sh", "-c", f'{join} exec "$@"', "sh", *unshare, *setup], folder / "namespaces.log")
        self._join = join

    def is_ready(self):
        return (self._folder / "ready").exists()

    def inside(self, *command):
        [first] = psutil.Process(self.process.pid).children()
        return ["sh", "-c", f'{self._join} exec "$@"', "sh", "nsenter", f"--target={first.pid}", *NAMESPACES, *command]

    def stop(self):
        self.process.kill()
        return self.process.wait()


class Cluster:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self._namespaces = stack.enter_context(Namespaces(folder, stack.enter_context(own_cgroups())))
        self._kubeconfig = f"--kubeconfig={folder}/kubeconfig"
        self._start_control_plane()
        self._start_runtime()
        self._start_node()

    def inside(self, *command):
        return self._namespaces.inside(*command)

    def kubectl(self, *words, **settings):
        return run(*self.inside("kubectl", self._kubeconfig, f"--cache-dir={self._folder}", *words), **settings)

    def load_image(self, archive):
        run(*self.inside("ctr", "--namespace=k8s.io", "images", "import", archive))

    def _start(self, *command):
        return self._stack.enter_context(Daemon(self.inside(*command), self._folder / f"{command[0]}.log"))

    def _works(self, *command):
        return subprocess.run(self.inside(*command), capture_output=True, check=False).returncode == 0

    def _write(self, name, content):
        path = self._folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def _start_control_plane(self):
        token, port, etcd_port = secrets.token_hex(), 6443, 2379
        certificate, key = make_certificate(self._folder, "api", "localhost")
        self._write("tokens.csv", f"{token},admin,admin,system:masters\n")
        cluster = {"server": f"https://localhost:{port}", "certificate-authority": str(certificate)}
        kubeconfig = {
            "clusters": [{"name": "own", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "own", "context": {"cluster": "own", "user": "admin", "namespace": "whittle"}}],
            "current-context": "own",
        }
        self._write("kubeconfig", kubeconfig)
        self._start(*etcd_command(self._folder, etcd_port))
        api = self._start(
            *api_server_command(self._folder, port, etcd_port, certificate, key),
            "--kubelet-preferred-address-types=InternalIP",
        )
        api.wait_for(lambda: self._works("kubectl", self._kubeconfig, "get", "--raw=/readyz"))
        for program in ("kube-controller-manager", "kube-scheduler"):
            self._start(program, self._kubeconfig, "--leader-elect=false", "--secure-port=0")

    def _start_runtime(self):
        addresses = {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
        self._write(
            "cni/pods.conflist",
            {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]},
        )
        settings = f"""
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE_IMAGE}"
            restrict_oom_score_adj = true
            cni = {{bin_dir = "{os.environ["WHITTLE_TEST_CNI"]}", conf_dir = "{self._folder}/cni"}}
        """
        runtime = self._start("containerd", f"--config={self._write('containerd.toml', settings)}")
        runtime.wait_for(lambda: self._works("ctr", "version"))

    def _start_node(self):
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "failSwapOn": False,
            "resolvConf": "",
            "oomScoreAdj": 0,
            "evictionHard": {"memory.available": "100Mi"},
            "imageGCHighThresholdPercent": 100,
        }
        kubelet = self._start(
            "kubelet",
            self._kubeconfig,
            f"--config={self._write('kubelet.json', settings)}",
            f"--node-ip={NODE_ADDRESS}",
        )
        machine_wide = [
            f"--conntrack-{name}=0" for name in ("max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait")
        ]
        self._start("kube-proxy", self._kubeconfig, "--oom-score-adj=0", *machine_wide)
        kubelet.wait_for(lambda: " Ready" in self.kubectl("get", "nodes"))
