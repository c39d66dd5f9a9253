"""A real kube-apiserver reads the manifests. It has no nodes, so nothing is scheduled."""

import copy
import secrets
import subprocess

import pytest
import yaml

from cluster import api_server_command, etcd_command
from harness import Daemon, free_port, is_open, make_certificate, run
from manifests import DEPLOYMENTS, EXAMPLES, only, render

# Their definitions come with their operators.
ADD_ON_KINDS = {"BackendTLSPolicy", "BackendTrafficPolicy", "GRPCRoute", "PodMonitor", "PrometheusRule", "ScaledObject"}


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    """Has the server validate and admit resources, without keeping them. The base's namespace exists."""
    folder = tmp_path_factory.mktemp("cluster")
    port, etcd_port, token = free_port(), free_port(), secrets.token_hex()
    certificate, key = make_certificate(folder, "api", "localhost")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    kubectl = ["kubectl", "--kubeconfig=/dev/null", f"--cache-dir={folder}", f"--server=https://localhost:{port}"]
    kubectl += [f"--certificate-authority={certificate}", f"--token={token}"]

    def is_ready():
        return subprocess.run([*kubectl, "get", "--raw=/readyz"], capture_output=True, check=False).returncode == 0

    def apply(resources, *flags):
        command = [*kubectl, "apply", "--validate=strict", "--warnings-as-errors", "--filename=-", *flags]
        return run(*command, input=yaml.safe_dump_all(resources))

    with Daemon(etcd_command(folder, etcd_port), folder / "etcd.log") as etcd:
        etcd.wait_for(lambda: is_open(etcd_port))
        with Daemon(api_server_command(folder, port, etcd_port, certificate, key), folder / "api.log") as server:
            server.wait_for(lambda: is_open(port) and is_ready())
            apply([only("Namespace", "base")])
            yield lambda resources: apply(resources, "--dry-run=server")


def pod_of(workload):
    """The profile is enforced on pods. Of their workloads it only warns."""
    template = copy.deepcopy(workload["spec"]["template"])
    identity = {key: workload["metadata"][key] for key in ("name", "namespace")}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": identity, "spec": template["spec"]}


@pytest.mark.parametrize("folder", DEPLOYMENTS + EXAMPLES)
def test_every_built_in_kind_is_accepted(submit, folder):
    resources = [resource for resource in render(folder) if resource["kind"] not in ADD_ON_KINDS]
    [workload] = [resource for resource in resources if "template" in resource.get("spec", {})]
    assert submit([*resources, pod_of(workload)]).count("(server dry run)") == len(resources) + 1


@pytest.mark.parametrize("folder", DEPLOYMENTS + EXAMPLES)
def test_everything_lands_in_the_namespace(folder):
    assert {each["metadata"].get("namespace") for each in render(folder) if each["kind"] != "Namespace"} == {"whittle"}


def test_the_server_does_enforce_the_profile(submit):
    pod = pod_of(only("Deployment", "base"))
    del pod["spec"]["securityContext"]["seccompProfile"]
    with pytest.raises(AssertionError, match='forbidden: violates PodSecurity "restricted'):
        submit([pod])


def test_the_server_does_refuse_an_unknown_field(submit):
    deployment = copy.deepcopy(only("Deployment", "base"))
    deployment["spec"]["replica"] = 1
    with pytest.raises(AssertionError, match="unknown field"):
        submit([deployment])
