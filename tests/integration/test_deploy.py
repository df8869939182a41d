"""The deployment files name real settings and commands, and hold no secret."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from filter_service import Settings
from tests.servers.plugin import found
from tests.servers.process import from_conda_forge

DEPLOY = Path(__file__).parents[2] / "deploy"
FILES = [DEPLOY / "Dockerfile", DEPLOY / "defaults.env"]
FILES += [*DEPLOY.rglob("*.yaml"), *DEPLOY.rglob("*.service")]
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
DEPLOYMENTS = [
    resource["spec"]
    for path in (DEPLOY / "kubernetes").iterdir()
    for resource in yaml.safe_load_all(path.read_text())
    if resource["kind"] == "Deployment"
]
PODS = [deployment["template"]["spec"] for deployment in DEPLOYMENTS]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_variable_is_a_setting(path):
    named = {name.lower() for name in re.findall(r"FILTER_SERVICE_(\w+)", path.read_text())}
    assert named <= {"db", *Settings.model_fields}


def test_compose_has_no_default_secret_and_listens_on_loopback():
    files = (DEPLOY / "compose.yaml").read_text() + (DEPLOY / "defaults.env").read_text()
    secrets = re.findall(r"^ *\w*(?:PASSWORD|TOKEN)(?:=|: )(.*)", files, re.MULTILINE)
    assert len(secrets) == 3
    assert all(re.fullmatch(r"\$\{\w+:\?.*\}", secret) for secret in secrets)
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert all(port.startswith("127.0.0.1:") for port in ports)


@pytest.mark.slow
def test_compose_uses_settings_as_written(tmp_path):
    def environments():
        shown = subprocess.check_output(config, cwd=tmp_path, env={"HOME": str(tmp_path)})
        services = json.loads(shown.replace(b"$$", b"$"))["services"]  # it shows $ escaped
        return services["server"]["environment"], services["worker"]["environment"]

    installed = found(lambda: from_conda_forge("docker-compose", "micromamba fetches Compose"))
    config = [installed / "bin/docker-compose", "config", "--format", "json"]
    for name in ("compose.yaml", "defaults.env"):
        shutil.copy(DEPLOY / name, tmp_path)
    secrets = "POSTGRES_PASSWORD='p$w #1'\nFILTER_SERVICE_ADMIN_TOKEN=t\n"
    (tmp_path / ".env").write_text(f"{secrets}FILTER_SERVICE_PUBLIC_URL=https://old.example\n")
    for given in environments():
        assert given["FILTER_SERVICE_PUBLIC_URL"] == "https://old.example"
        assert given["PGPASSWORD"] == "p$w #1"

    settings = {
        "FILTER_SERVICE_PUBLIC_URL": "https://alerts.example",
        "FILTER_SERVICE_SMTP_PASSWORD": "pa$word ${x} #1 'a\\n",
        "FILTER_SERVICE_KAFKA_BROKERS": "kafka.example:9092",
        "FILTER_SERVICE_FIELDS": '{"id": "$key"}',
    }
    (tmp_path / "settings.env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    for given in environments():
        assert {name: given[name] for name in settings} == settings


def test_old_and_new_pods_never_overlap():
    assert [deployment["strategy"] for deployment in DEPLOYMENTS] == [{"type": "Recreate"}] * 2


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
