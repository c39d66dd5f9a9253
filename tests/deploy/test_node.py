"""The manifests and the real image, on a real node: containerd, the kubelet, kube-proxy and the control plane."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import models
from cluster import PAUSE_IMAGE, Cluster, RefusedError
from harness import CHECKOUT, PROGRAMS, run, wait_for
from manifests import render

SERVICE_ADDRESS = "10.96.0.50"
SERVICE = f"{SERVICE_ADDRESS}:50051"
TOKEN = "correct-horse-battery-staple"


def fitted_to_the_node(resources):
    """The base asks for more than a small machine has. The node has no DNS, so the Service gets a known address."""
    for resource in resources:
        if resource["kind"] == "Service":
            resource["spec"]["clusterIP"] = SERVICE_ADDRESS
        if resource["kind"] == "Deployment":
            [container] = resource["spec"]["template"]["spec"]["containers"]
            container["resources"]["requests"] = {"cpu": "100m", "memory": "256Mi"}
    return yaml.safe_dump_all(resources)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("node")


@pytest.fixture(scope="module")
def cluster(folder, buildah, image):
    pause = buildah("from", "--pull-never", "localhost/runtime-base")
    buildah("config", '--entrypoint=["/bin/sleep", "infinity"]', pause)
    buildah("commit", pause, PAUSE_IMAGE)
    kind = [
        "-x509",
        "-newkey",
        "rsa:2048",
        "-noenc",
        "-subj",
        "/CN=whittle",
        "-addext",
        f"subjectAltName=IP:{SERVICE_ADDRESS}",
    ]
    run("openssl", "req", *kind, "-keyout", folder / "tls.key", "-out", folder / "tls.crt")
    with contextlib.ExitStack() as stack:
        try:
            cluster = Cluster(folder, stack)
        except RefusedError as refusal:
            pytest.skip(str(refusal))
        for source, name in ((PAUSE_IMAGE, PAUSE_IMAGE), (image, "docker.io/library/whittle:0.1.0")):
            buildah("push", source, f"docker-archive:{folder}/image.tar:{name}")
            cluster.load_image(folder / "image.tar")
            (folder / "image.tar").unlink()
        cluster.kubectl("apply", "--filename=-", input=fitted_to_the_node(json.loads(json.dumps(render("base")))))
        cluster.kubectl("create", "secret", "tls", "whittle-tls", f"--cert={folder}/tls.crt", f"--key={folder}/tls.key")
        cluster.kubectl("create", "secret", "generic", "whittle-tokens", f"--from-literal=tokens={TOKEN}")
        await_rollout(cluster)
        yield cluster


def await_rollout(cluster):
    """Until the old pods are gone too."""
    try:
        cluster.kubectl("rollout", "status", "deployment/whittle", "--timeout=240s")
        wait_for(lambda: len(pods_of(cluster)) == 2, "the old pods to go", 120)
    finally:
        print(cluster.kubectl("get", "events"))


def pods_of(cluster):
    return set(cluster.kubectl("get", "pods", "--output=name").split())


@contextlib.contextmanager
def under_load(cluster, folder):
    """Fills in how the calls went."""
    paths = {"PYTHONPATH": f"{CHECKOUT}/client/python/src:{CHECKOUT}/client/python/tests"}
    command = cluster.inside(sys.executable, Path(__file__).with_name("load.py"), SERVICE, folder / "tls.crt", TOKEN)
    outcome = {}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | paths
    ) as load:
        assert load.stdout.readline() == "calling\n"
        yield outcome
        outcome |= json.loads(load.communicate()[0])
    print(outcome)


def test_a_job_goes_through_the_service_to_a_sandboxed_worker(cluster, folder, tmp_path):
    def whittle(*words):
        reach = [f"--server={SERVICE}", f"--tls-ca={folder}/tls.crt"]
        return run(*cluster.inside(PROGRAMS / "whittle", *words, *reach), env=os.environ | {"WHITTLE_TOKEN": TOKEN})

    model = models.save_layer(tmp_path / "in.onnx")
    assert "on OpenCL device" in whittle("optimize", model, tmp_path / "out.onnx", "--verify", "--device=opencl")
    models.assert_is_optimized_layer(tmp_path / "out.onnx")
    status = dict(line.rsplit(maxsplit=1) for line in whittle("status").splitlines() if line)
    assert status["sandbox"] == "on"
    # Three quarters of the pod's 4 GiB, for two workers.
    assert "1.5 GiB" in whittle("status")


def test_a_rolling_update_loses_no_call(cluster, folder):
    before = pods_of(cluster)
    with under_load(cluster, folder) as outcome:
        cluster.kubectl("rollout", "restart", "deployment/whittle")
        await_rollout(cluster)
    assert not before & pods_of(cluster)
    assert outcome["lost"] == []
    assert outcome["right"] > 20


def test_the_calls_of_deleted_pods_are_tried_again(cluster, folder):
    with under_load(cluster, folder) as outcome:
        # Both at once and with no time to drain, so that some calls must be hit.
        cluster.kubectl("delete", *pods_of(cluster), "--grace-period=1")
        await_rollout(cluster)
    assert outcome["lost"] == []
    assert outcome["retries"] > 0
