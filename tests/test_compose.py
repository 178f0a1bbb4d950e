"""The compose file, as the real tool reads it."""

import json
import os
import subprocess

from mixergan.app.cli import build_parser

from tests.support import ROOT, needs

pytestmark = needs("docker-compose")


def services(*flags, **environment):
    command = ["docker-compose", "--env-file", os.devnull, *flags, "config", "--format", "json"]
    output = subprocess.check_output(command, cwd=ROOT, env=os.environ | environment)
    return json.loads(output)["services"]


def servers(**environment):
    found = [s for s in services("--profile=*", **environment).values() if "ports" in s]
    return {
        (port["host_ip"], build_parser().parse_args(service["command"]).allow_anonymous)
        for service in found
        for port in service["ports"]
    }


def test_by_default_one_service_starts_and_it_needs_no_gpu():
    (service,) = services().values()
    assert service["build"]["target"] == "cpu" and "deploy" not in service


def test_the_gpu_service_insists_on_its_gpu():
    service = services("--profile=gpu")["gpu"]
    assert service["environment"]["MIXERGAN_DEVICE"] == "cuda"
    assert service["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert service["restart"] == "unless-stopped"  # on-failure would not outlive a reboot


def test_the_train_service_insists_on_its_gpu_and_gets_sigterm():
    service = services("--profile=train")["train"]
    assert service["environment"]["MIXERGAN_DEVICE"] == "cuda" and service["init"]


def test_the_cluster_shares_its_database_and_its_files():
    found = services("--profile=cluster")
    api, worker = found["api"], found["worker"]
    assert api["volumes"] == worker["volumes"] and "ports" not in found["postgres"]
    assert len({s["environment"]["MIXERGAN_DATABASE_URL"] for s in (api, worker)}) == 1
    checked_port = int(worker["environment"]["MIXERGAN_PORT"])  # by the image's health check
    assert build_parser().parse_args(worker["command"]).health_port == checked_port


def test_a_port_is_on_loopback_or_needs_keys():
    assert servers() == {("127.0.0.1", True)}
    assert servers(PUBLISH_ON="0.0.0.0") == {("0.0.0.0", False)}
