"""The Dockerfile builds an image that scores mail, and Compose accepts its file. `make test-image` runs this.

No container engine or registry is needed: buildah works in a chroot, on a stand-in for the base image.
So the real base image, published ports and named volumes are not tested.
"""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from benchmarks.processes import free_port, listens
from tests.harness import (
    FEEDBACK_TOKEN,
    START_SECONDS,
    bearer,
    children_of,
    environment,
    eventually,
    missing,
    require_program,
)

ROOT = Path(__file__).parents[1]
STAND_IN = Path("/opt/image-base")  # from .ci/install-programs
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
SPAM = "Subject: You have won!\n\nClick here now to claim your free money. Cheap viagra, no prescription."
HAM = "Subject: Re: meeting\n\nThanks, I have attached the draft. Can we discuss it on Tuesday?"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture
def buildah(tmp_path, monkeypatch):
    """The start of a command that keeps its images to itself."""
    monkeypatch.setenv("BUILDAH_ISOLATION", "chroot")
    storage = tmp_path / "buildah"
    folders = ("--root", storage / "root", "--runroot", storage / "run")
    yield (require_program("buildah"), "--storage-driver", "vfs", *folders)
    shutil.rmtree(storage, ignore_errors=True)  # gigabytes


def build(buildah):
    """Gives a container of the image."""
    if not (STAND_IN / "complete").exists():
        missing(STAND_IN)
    (base_name,) = set(re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE))
    base = output(*buildah, "from", "scratch")
    output(*buildah, "copy", base, STAND_IN, "/")
    output(*buildah, "copy", base, CERTIFICATES, CERTIFICATES)
    output(*buildah, "config", "--env", "PATH=/usr/sbin:/usr/bin", "--env", f"PIP_CERT={CERTIFICATES}", base)
    output(*buildah, "commit", "--rm", base, base_name)
    # Only Docker's format keeps the health check.
    output(*buildah, "build", "--pull-never", "--format", "docker", "--tag", "bayesgate", ROOT)
    return output(*buildah, "from", "--pull-never", "bayesgate")


def descendants(pid):
    return [each for child in children_of(pid) for each in (child, *descendants(child))]


@contextmanager
def running(command):
    """In a chroot, the processes that buildah starts could outlive it."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            for pid in descendants(process.pid) if process.poll() is None else ():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.kill()


def test_the_image_scores_mail_and_learns_from_a_report(buildah):
    container, port = build(buildah), free_port()
    config = json.loads(output(*buildah, "inspect", "--type", "image", "bayesgate"))["Docker"]["config"]
    # The chroot shares this machine's network.
    settings = {"HOST": "127.0.0.1", "PORT": port, "FEEDBACK_TOKEN": FEEDBACK_TOKEN}
    variables = [f"--env=BAYESGATE_{name}={value}" for name, value in settings.items()]
    inside = (*buildah, "run", *variables, container)
    health_check = (*inside, *config["Healthcheck"]["Test"][1:])

    assert output(*inside, "id", "-u") != "0"
    output(*inside, "python", "-c", "import psycopg")
    assert subprocess.run(health_check, capture_output=True).returncode != 0
    with (
        running((*inside, *config["Entrypoint"], *config["Cmd"])) as service,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=START_SECONDS, trust_env=False) as client,
    ):

        def log_odds(message):
            return client.post("/score", content=message).raise_for_status().json()["log_odds"]

        eventually(lambda: listens(port) or service.poll() is not None, START_SECONDS)
        before = log_odds(SPAM)
        assert before > 0 > log_odds(HAM)
        output(*health_check)
        client.post("/feedback?label=ham", content=SPAM, headers=bearer(FEEDBACK_TOKEN)).raise_for_status()
        assert log_odds(SPAM) < before


def composed(folder, *options):
    compose = require_program("docker-compose", "/opt/docker-compose/bin")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    shown = output(compose, *options, "config", "--format", "json", cwd=folder, env=environment())
    return json.loads(shown)["services"]


def test_compose_needs_no_settings_and_publishes_on_loopback_only(tmp_path):
    (service,) = composed(tmp_path).values()
    assert [(port["host_ip"], port["published"]) for port in service["ports"]] == [("127.0.0.1", "8000")]
    assert [volume["target"] for volume in service["volumes"]] == [service["environment"]["BAYESGATE_STORE"]]


def test_compose_gives_each_node_of_a_cluster_the_settings_in_the_env_file(tmp_path):
    (tmp_path / ".env").write_text(
        "POSTGRES_PASSWORD=a/b@c\nBAYESGATE_ADMIN_TOKEN=admin\nBAYESGATE_SHADOW=true\n"
    )
    services = composed(tmp_path, "--profile", "cluster")
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "a/b@c"
    for node in ("node1", "node2"):
        given = {"PGPASSWORD": "a/b@c", "BAYESGATE_ADMIN_TOKEN": "admin", "BAYESGATE_SHADOW": "true"}
        assert services[node]["environment"].items() >= given.items()
