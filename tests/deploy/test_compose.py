import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from ocrserve import __version__
from ocrserve.engine.releases import IMAGES
from ocrserve.settings import Settings
from tests.deploy.chart import CLAIM, pod_of, render
from tests.deploy.tools import DEVICES, ROOT, run


@pytest.fixture
def services(tmp_path):
    """Resolves a copy of the file, away from any .env in the checkout."""
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def resolve(*profiles, **variables):
        flags = [f"--profile={profile}" for profile in profiles]
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | variables
        text = run("docker-compose", *flags, "config", "--format=json", cwd=tmp_path, env=env)
        return json.loads(text)["services"]

    return resolve


def mounts_of(service):
    return {volume["target"]: volume for volume in service["volumes"]}


@pytest.mark.parametrize("device", DEVICES)
def test_a_profile_runs_its_device_on_the_mounted_weights(services, device):
    [(name, service)] = services(device, MODEL_DIR="/srv/my weights").items()
    assert name == service["build"]["target"] == device
    assert service["image"] == f"ocrserve:{__version__}-{device}"
    weights = mounts_of(service)[service["environment"]["OCRSERVE_MODEL"]]
    assert (weights["source"], weights["read_only"]) == ("/srv/my weights", True)
    assert mounts_of(service)[service["environment"]["OCRSERVE_DATA_DIR"]]["type"] == "volume"
    assert service["restart"] == "unless-stopped"
    assert int(service["shm_size"]) >= 2**30
    assert service["ports"][0]["host_ip"] == "127.0.0.1"
    minutes, seconds = re.fullmatch(r"(\d+)m(\d+)s", service["stop_grace_period"]).groups()
    assert int(minutes) * 60 + int(seconds) > Settings.model_fields["drain_timeout"].default


def test_ascend_gets_its_devices_and_the_same_driver_as_in_the_chart(services):
    service = services("ascend", NPU_ID="3", NPU_GID="1001")["ascend"]
    devices = {Path(device["source"]).name for device in service["devices"]}
    assert devices == {"davinci3", "davinci_manager", "devmm_svm", "hisi_hdc"}
    assert service["group_add"] == ["1001"]
    driver = {v["source"] for v in service["volumes"] if v["source"] == v["target"]}
    volumes = pod_of(render(f"{CLAIM},ascend.mountDriver=true"))["volumes"]
    assert driver == {volume["hostPath"]["path"] for volume in volumes if "hostPath" in volume}
    assert "/usr/local/Ascend/driver/lib64" in driver


def test_an_a3_gets_both_dies_and_its_own_base(services):
    [(name, service)] = services("ascend-a3", NPU_ID="2", SECOND_NPU_ID="3").items()
    devices = {Path(device["source"]).name for device in service["devices"]}
    assert name == "ascend-a3"
    assert devices == {"davinci2", "davinci3", "davinci_manager", "devmm_svm", "hisi_hdc"}
    assert service["build"]["args"]["ASCEND_BASE"] == IMAGES["ascend"] + "-a3"
    assert service["volumes"] == services("ascend")["ascend"]["volumes"]


def test_hccn_tool_need_not_exist_on_the_host(services):
    tool = "/usr/local/Ascend/driver/tools/hccn_tool"
    assert mounts_of(services("ascend")["ascend"])[tool]["source"] == "/dev/null"
    assert mounts_of(services("ascend", HCCN_TOOL=tool)["ascend"])[tool]["source"] == tool


def test_switches_come_from_the_shell(services):
    service = services("cuda", OFFICE="true", OCRSERVE_FUSED_OPS="0", OCRSERVE_DRAFTS="0")["cuda"]
    environment = service["environment"]
    assert (environment["OCRSERVE_FUSED_OPS"], environment["OCRSERVE_DRAFTS"]) == ("0", "0")
    assert service["build"]["args"]["OFFICE"] == "true"
    assert "OCRSERVE_OFFICE" not in environment  # Named without a value, it would be unset.


def test_cuda_gets_one_gpu(services):
    [gpu] = services("cuda", GPU_ID="2")["cuda"]["deploy"]["resources"]["reservations"]["devices"]
    assert gpu == {"driver": "nvidia", "device_ids": ["2"], "capabilities": ["gpu"]}


def test_settings_pass_through_but_cannot_move_the_model_or_the_port(services, tmp_path):
    (tmp_path / ".env").write_text(
        "OCRSERVE_MAX_PAGES=9\nOCRSERVE_MODEL=/wrong\nOCRSERVE_PORT=9000\nOCRSERVE_SECRET_KEY=s\n"
    )
    service = services("cpu", OCRSERVE_API_KEYS="k")["cpu"]
    environment = service["environment"]
    assert environment["OCRSERVE_MAX_PAGES"] == "9"
    assert (environment["OCRSERVE_API_KEYS"], environment["OCRSERVE_SECRET_KEY"]) == ("k", "s")
    assert environment["OCRSERVE_MODEL"] in mounts_of(service)
    [port] = service["ports"]
    assert (port["published"], port["target"]) == ("9000", int(environment["OCRSERVE_PORT"]))


def test_monitoring_is_provisioned(services, tmp_path):
    assert set(services("monitoring")) == {"prometheus", "grafana"}
    running = services("cuda", "monitoring")
    files = {
        volume["target"]: ROOT / Path(volume["source"]).relative_to(tmp_path)
        for name in ("prometheus", "grafana")
        for volume in running[name]["volumes"]
        if volume["type"] == "bind"
    }
    assert all(path.exists() for path in files.values())

    def load(target):
        path = files[target]
        return yaml.safe_load((next(path.iterdir()) if path.is_dir() else path).read_text())

    prometheus = load("/etc/prometheus/prometheus.yml")
    assert load(f"/etc/prometheus/{prometheus['rule_files'][0]}")["groups"]
    [alias] = running["cuda"]["networks"]["default"]["aliases"]
    assert prometheus["scrape_configs"][0]["static_configs"] == [{"targets": [f"{alias}:8000"]}]
    [source] = load("/etc/grafana/provisioning/datasources")["datasources"]
    assert source["url"] == f"http://prometheus:{running['prometheus']['ports'][0]['target']}"
    [provider] = load("/etc/grafana/provisioning/dashboards")["providers"]
    assert load(f"{provider['options']['path']}/ocrserve.json")["panels"]
