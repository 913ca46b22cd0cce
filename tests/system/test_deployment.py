import json
import os
import re
import subprocess
import sys
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from remem.settings import load_settings
from tests.support.bots import ROOT
from tests.support.homes import UNPRIVILEGED
from tests.support.processes import REMEM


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


def test_the_stack_reads_the_users_settings_and_strategies_and_reaches_the_host(
    program, tmp_path, monkeypatch
):
    command = [program("docker-compose"), "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT))["services"]
    for service in (each for each in services.values() if "build" in each):
        mounts = {each["target"]: (each["source"], each.get("read_only")) for each in service["volumes"]}
        assert mounts[service["environment"]["REMEM_CONFIG_DIR"]] == (str(ROOT), True)
        assert service["working_dir"] == service["environment"]["REMEM_CONFIG_DIR"]
        assert service["extra_hosts"] == ["host.docker.internal=host-gateway"]

    (tmp_path / "remem.toml").write_text('[portfolios.mine]\nstrategy = "strategies/mine.py"')
    monkeypatch.setenv("REMEM_CONFIG_DIR", str(tmp_path))
    assert load_settings().portfolios["mine"].strategy == str(tmp_path / "strategies/mine.py")


def test_the_manuals_export_selects_the_synthetic_stack_whose_mounts_suit_selinux(program):
    manual = (ROOT / "docs/operations.md").read_text()
    chosen = os.environ | dict(re.findall(r"^export (COMPOSE_FILE)=(\S+)$", manual, re.M))
    command = [program("docker-compose"), "config", "--format", "json"]
    stack = json.loads(subprocess.check_output(command, cwd=ROOT, env=chosen))
    assert (stack["name"], stack["volumes"]["home"]["name"]) == ("remem-demo", "remem-demo_home")
    assert stack["services"]["qdrant"]["environment"]["QDRANT__LOG_LEVEL"] == "WARN"
    mounts = [each for service in stack["services"].values() for each in service.get("volumes", [])]
    assert {each["bind"]["selinux"] for each in mounts if each["type"] == "bind"} == {"z"}
    pages = manual + (ROOT / "docs/api.md").read_text()
    named = re.findall(r"docker compose (?:exec|run|logs) (?:-\S+ )*(\w+)", pages)
    assert set(named) == {"gateway", "grafana"} <= set(stack["services"])
    assert "docker compose restart" not in pages  # it keeps a container's old environment


@pytest.mark.parametrize("is_the_working_folder", [False, True])
def test_a_checkout_that_cannot_be_entered_is_named_with_its_cure(tmp_path, is_the_working_folder):
    (checkout := tmp_path / "checkout").mkdir(mode=0o700)
    done = subprocess.run(
        ["sh", "-c", 'chmod 0 "$REMEM_CONFIG_DIR" && exec "$@"', "-", *UNPRIVILEGED, *REMEM, "config"],
        cwd=checkout if is_the_working_folder else tmp_path,
        env=os.environ | {"REMEM_CONFIG_DIR": str(checkout)},
        capture_output=True,
        text=True,
    )
    checkout.chmod(0o700)
    assert done.stderr.startswith(f"Error: Cannot look for remem.toml in {checkout}: Permission denied.")
    assert "chmod o+rx" in done.stderr


def test_the_lock_pins_every_dependency_within_its_range_and_nothing_for_cuda():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for line in (ROOT / "requirements.lock").read_text().splitlines() if line[0] != "#"]
    pins = {pin.name: next(iter(pin.specifier)).version for pin in map(Requirement, lines)}
    extras = (line for extra in project["optional-dependencies"].values() for line in extra)
    for wanted in map(Requirement, [*project["dependencies"], *extras]):
        if wanted.name != project["name"]:
            assert pins.get(canonicalize_name(wanted.name), "0") in wanted.specifier, f"make lock: {wanted}"
            assert "==" not in str(wanted.specifier)
    assert [name for name in pins if name.startswith(("nvidia", "cuda", "triton"))] == []


def test_make_passes_over_an_interpreter_that_is_too_new_and_says_why_if_none_fits(tmp_path):
    pretend = (
        "import sys, platform; sys.version_info = (3, 15, 0); platform.python_version = lambda: '3.15.0'"
    )
    (too_new := tmp_path / "python3.15").write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{pretend}$2"')
    too_new.chmod(0o755)

    def find(*pythons):
        return subprocess.run(
            ["sh", ROOT / "deploy/find_python.sh", *pythons], capture_output=True, text=True
        )

    assert find(too_new, sys.executable).stdout == f"{sys.executable}\n"
    refused = find(too_new, tmp_path / "absent")
    assert refused.returncode == 1
    assert f"{too_new} is Python 3.15.0\n  {tmp_path}/absent is not installed" in refused.stderr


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
