import os
from pathlib import Path

import pytest

from containers import DEBIAN
from harness import CHECKOUT, run

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The archive, unpacked and then moved."""
    folder = tmp_path_factory.mktemp("archive")
    [archive] = (CHECKOUT / "build" / "package").glob("*.tar.gz")
    run("tar", "--extract", "--file", archive, "--directory", folder)
    [unpacked] = folder.iterdir()
    return unpacked.rename(folder / "moved here")


@pytest.fixture(scope="session")
def buildah(tmp_path_factory):
    storage = tmp_path_factory.mktemp("buildah")
    # buildah keeps its cache mounts under TMPDIR. With them, only the first build compiles everything.
    caches = Path(os.environ["WHITTLE_CACHE"], "buildah")
    caches.mkdir(exist_ok=True)
    environment = os.environ | {"BUILDAH_FORMAT": "docker", "BUILDAH_ISOLATION": "chroot", "TMPDIR": str(caches)}
    flags = ["--storage-driver=vfs", f"--root={storage}/root", f"--runroot={storage}/run"]
    yield lambda *words: run("buildah", *flags, *words, env=environment).strip()
    run("rm", "-rf", storage)


@pytest.fixture(scope="session")
def image(buildah):
    """The Dockerfile's, on base images that are made here, so that no image registry is needed."""
    base = buildah("from", "scratch")
    buildah("add", base, DEBIAN, "/")
    buildah("commit", base, "localhost/runtime-base")
    buildah("add", base, Path(os.environ["WHITTLE_TEST_MICROMAMBA"]).resolve(), "/usr/local/bin/micromamba")
    buildah("add", base, CERTIFICATES, CERTIFICATES)
    # pip has authorities of its own, which may not know this network's mirror.
    buildah("config", f"--env=PIP_CERT={CERTIFICATES}", base)
    buildah("commit", base, "localhost/build-base")
    bases = ["--build-arg=BUILD_IMAGE=localhost/build-base", "--build-arg=RUNTIME_IMAGE=localhost/runtime-base"]
    buildah("build", "--pull-never", *bases, "--tag=localhost/whittle", CHECKOUT)
    return "localhost/whittle"
