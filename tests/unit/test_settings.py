"""Variables that look like settings, and are none."""

import pytest

from filter_service import Settings

pytestmark = pytest.mark.usefixtures("no_outside_settings")


@pytest.mark.parametrize(
    ("typed", "ending"),
    [
        ("SMTP_USER", "did you mean FILTER_SERVICE_SMTP_USERNAME?"),
        ("PUBLIC_ULR", "did you mean FILTER_SERVICE_PUBLIC_URL?"),
        ("CONFIG_FILE", "did you mean FILTER_SERVICE_CONFIG?"),
        ("QQQ", "is ignored"),
    ],
)
def test_a_mistyped_variable_is_named_once_without_its_value(monkeypatch, caplog, typed, ending):
    monkeypatch.setenv(f"FILTER_SERVICE_{typed}", "secret")
    assert Settings() == Settings()
    (warning,) = caplog.messages
    assert warning.startswith(f"FILTER_SERVICE_{typed} ") and warning.endswith(ending)
    assert "secret" not in warning


@pytest.mark.parametrize("service", ["", "SERVER_", "SMTP_"])
def test_the_links_of_a_kubernetes_service_are_passed_over(monkeypatch, caplog, tmp_path, service):
    links = {"SERVICE_HOST": "10.0.0.7", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80"}
    links |= dict.fromkeys(["PORT", "PORT_80_TCP"], "tcp://10.0.0.7:80")
    links |= {"PORT_80_TCP_PROTO": "tcp", "PORT_80_TCP_PORT": "80", "PORT_80_TCP_ADDR": "10.0.0.7"}
    for name, value in links.items():
        monkeypatch.setenv(f"FILTER_SERVICE_{service}{name}", value)
    (tmp_path / "settings.toml").write_text("port = 9000")
    monkeypatch.setenv("FILTER_SERVICE_CONFIG", str(tmp_path / "settings.toml"))
    monkeypatch.setenv("FILTER_SERVICE_HOST", "0.0.0.0")
    settings = Settings()
    assert (settings.host, settings.port, settings.smtp_port) == ("0.0.0.0", 9000, 587)
    assert caplog.messages == []
