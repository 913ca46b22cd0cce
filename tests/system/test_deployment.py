import json
import subprocess

import pytest
import yaml

from tests.support.bots import ROOT


@pytest.mark.parametrize("overlay", [[], ["-f", "deploy/compose.demo.yml"]])
def test_the_stack_is_valid_and_publishes_only_the_gateway_and_grafana(program, overlay):
    command = [program("docker-compose"), "-f", "docker-compose.yml", *overlay, "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    published = {
        name: [port["host_ip"] for port in each["ports"]]
        for name, each in services.items()
        if "ports" in each
    }
    assert published == {"gateway": ["127.0.0.1"], "grafana": ["127.0.0.1"]}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert service["restart"] == "unless-stopped"
        assert "build" in service or service["image"].partition(":")[2] not in ("", "latest")


def test_promtool_fires_every_alert(program):
    folder = ROOT / "deploy/prometheus"
    subprocess.run([program("promtool"), "test", "rules", "alerts_test.yml"], cwd=folder, check=True)
    subprocess.run([program("promtool"), "check", "config", "prometheus.yml"], cwd=folder, check=True)
    rules, tests = (yaml.safe_load((folder / name).read_text()) for name in ("alerts.yml", "alerts_test.yml"))
    fired = {
        case["alertname"]
        for test in tests["tests"]
        for case in test["alert_rule_test"]
        if "exp_alerts" in case
    }
    assert fired == {rule["alert"] for rule in rules["groups"][0]["rules"]}
