"""The deployment files name real settings and commands, and hold no secret."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from filter_service import Settings

DEPLOY = Path(__file__).parents[2] / "deploy"
FILES = [DEPLOY / "Dockerfile", *DEPLOY.rglob("*.yaml"), *DEPLOY.rglob("*.service")]
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
PODS = [
    resource["spec"]["template"]["spec"]
    for path in (DEPLOY / "kubernetes").iterdir()
    for resource in yaml.safe_load_all(path.read_text())
    if resource["kind"] == "Deployment"
]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_variable_is_a_setting(path):
    named = {name.lower() for name in re.findall(r"FILTER_SERVICE_(\w+)", path.read_text())}
    assert named <= {"db", *Settings.model_fields}


def test_compose_has_no_default_secret_and_listens_on_loopback():
    secrets = [
        value
        for service in SERVICES.values()
        for name, value in service["environment"].items()
        if re.search("PASSWORD|TOKEN", name)
    ]
    assert len(secrets) == 4
    assert all(re.fullmatch(r"\$\{\w+:\?.*\}", secret) for secret in secrets)
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_nothing_runs_as_root():
    assert re.search(r"^USER [1-9]", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    assert [pod["securityContext"]["runAsNonRoot"] for pod in PODS] == [True, True]
    assert all("\nUser=filter-service\n" in unit.read_text() for unit in DEPLOY.rglob("*.service"))


def test_the_image_gets_every_file_that_it_copies():
    copies = re.findall(r"^COPY (?!--)(.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for source in (name for line in copies for name in shlex.split(line)[:-1]):
        assert (DEPLOY.parent / source).exists()
        assert f"!{source}" in allowed
