import base64
import json
import os

import pytest
import yaml

from ocrserve import __version__
from ocrserve.settings import ENV_PREFIX, Settings
from tests.deploy.chart import (
    CHART,
    CLAIM,
    DOWNLOAD,
    EVERY_OPTION,
    HOST_PATH,
    POSTGRES,
    by_name,
    env_of,
    pod_of,
    render,
    set_flags,
)
from tests.deploy.tools import attempt, run


def container_of(*values):
    return pod_of(render(*values))["containers"][0]


@pytest.mark.parametrize("values", [(), EVERY_OPTION], ids=["defaults", "every option"])
def test_lint(values):
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, *set_flags(values))


@pytest.mark.parametrize(
    ("device", "limits"),
    [("ascend", {"huawei.com/Ascend910": 1}), ("cuda", {"nvidia.com/gpu": 1}), ("cpu", None)],
)
def test_the_device_picks_the_image_and_the_accelerator(device, limits):
    container = container_of(f"device={device}", CLAIM)
    assert container["image"] == f"ocrserve:{__version__}-{device}"
    assert container["resources"].get("limits") == limits


def test_every_accelerator_asked_for_is_used():
    container = container_of(
        CLAIM,
        "accelerator.count=2,accelerator.resourceName=huawei.com/ascend-1980",
        "resources.limits.memory=64Gi",
    )
    assert container["resources"]["limits"] == {"huawei.com/ascend-1980": 2, "memory": "64Gi"}
    assert env_of(container)["OCRSERVE_TENSOR_PARALLEL_SIZE"] == "2"


@pytest.mark.parametrize(
    ("source", "volume"),
    [
        (CLAIM, {"persistentVolumeClaim": {"claimName": "weights", "readOnly": True}}),
        (HOST_PATH, {"hostPath": {"path": "/srv/weights", "type": "Directory"}}),
        (DOWNLOAD, {"emptyDir": {}}),
        (
            f"{CLAIM},{DOWNLOAD}",
            {"persistentVolumeClaim": {"claimName": "weights", "readOnly": False}},
        ),
    ],
)
def test_one_value_gives_the_mount_and_the_model(source, volume):
    pod = pod_of(render(source, "weights.mountPath=/elsewhere,weights.subPath=ocr2"))
    container = pod["containers"][0]
    mount = {"name": "weights", "mountPath": "/elsewhere", "subPath": "ocr2"}
    assert env_of(container)["OCRSERVE_MODEL"] == "/elsewhere"
    assert by_name(container["volumeMounts"])["weights"] == mount | {"readOnly": True}
    assert by_name(pod["volumes"])["weights"] == {"name": "weights"} | volume
    assert ("initContainers" in pod) == (DOWNLOAD in source)
    for fetcher in pod.get("initContainers", ()):
        assert fetcher["args"] == ["download", "--to", "/elsewhere"]
        assert by_name(fetcher["volumeMounts"])["weights"] == mount


def test_a_download_takes_a_model_a_revision_and_a_mirror():
    [fetcher] = pod_of(render(*EVERY_OPTION))["initContainers"]
    assert fetcher["args"] == ["download", "owner/name", "--to", "/model", "--revision", "v1"]
    assert env_of(fetcher)["HF_ENDPOINT"] == "https://mirror.example"
    assert env_of(fetcher)["HF_TOKEN"] == {"secretKeyRef": {"name": "hub", "key": "hf-token"}}


def test_the_service_understands_the_environment(monkeypatch, tmp_path):
    # From a file, Helm reads every number as a float, and would print this one as 5e+06.
    settings = {"max_queued_pages": 5_000_000, "extension": False, "engine_args": {"seed": 1}}
    settings |= {"known_image": False, "fused_ops": False, "drafts": False, "office": True}
    settings |= {"line_reader": "cpu", "office_timeout": 30}
    (tmp_path / "values.json").write_text(json.dumps({"settings": settings}))
    flags = [f"--values={tmp_path}/values.json", "--show-only=templates/deployment.yaml"]
    deployment = yaml.safe_load(run("helm", "template", CHART, *flags, *set_flags([CLAIM])))
    pod = pod_of({"Deployment": deployment})
    [container] = pod["containers"]
    for name in [name for name in os.environ if name.startswith(ENV_PREFIX)]:
        monkeypatch.delenv(name)
    defaults = Settings().model_dump()
    for name, value in env_of(container).items():
        assert name.removeprefix(ENV_PREFIX).lower() in Settings.model_fields
        monkeypatch.setenv(name, value)

    parsed = Settings()
    changed = {name: v for name, v in parsed.model_dump().items() if v != defaults[name]}
    assert changed == settings | {"host": "0.0.0.0", "model": "/model", "data_dir": parsed.data_dir}
    assert str(parsed.data_dir) == by_name(container["volumeMounts"])["data"]["mountPath"]
    assert parsed.port == container["ports"][0]["containerPort"]
    assert pod["enableServiceLinks"] is False


def test_secrets_stay_in_secrets():
    objects = render(*EVERY_OPTION)
    container = pod_of(objects)["containers"][0]
    sources = {
        name: tuple(value["secretKeyRef"].values())
        for name, value in env_of(container).items()
        if isinstance(value, dict)
    }
    assert sources == {
        "OCRSERVE_API_KEYS": ("keys", "api-keys"),
        "OCRSERVE_DATABASE_URL": ("jobs", "database-url"),
        "OCRSERVE_BLOB_URL": ("jobs", "blob-url"),
        "OCRSERVE_SECRET_KEY": ("jobs", "secret-key"),
    }
    assert container["envFrom"] == [{"secretRef": {"name": "s3"}}]
    tester = env_of(objects["Pod"]["spec"]["containers"][0])
    assert tester["OCRSERVE_API_KEYS"] == env_of(container)["OCRSERVE_API_KEYS"]


def test_the_pod_has_time_to_start_and_to_drain():
    objects = render(CLAIM, "startupTimeout=3600,settings.drain_timeout=600")
    pod = pod_of(objects)
    container = pod["containers"][0]
    start = container["startupProbe"]
    assert start["periodSeconds"] * start["failureThreshold"] == 3600
    assert objects["Deployment"]["spec"]["progressDeadlineSeconds"] > 3600
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"
    assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    assert pod["terminationGracePeriodSeconds"] > pause + 600


def test_every_folder_that_is_written_is_a_volume():
    objects = render(CLAIM)
    pod = pod_of(objects)
    volumes = by_name(pod["volumes"])
    mounts = pod["containers"][0]["volumeMounts"]
    writable = {m["mountPath"]: volumes[m["name"]] for m in mounts if not m.get("readOnly")}
    assert set(writable) == {"/data", "/home/ocrserve", "/tmp", "/dev/shm"}
    assert writable["/dev/shm"]["emptyDir"]["medium"] == "Memory"
    claim = objects["PersistentVolumeClaim"]["metadata"]
    assert writable["/data"]["persistentVolumeClaim"]["claimName"] == claim["name"]
    assert claim["annotations"]["helm.sh/resource-policy"] == "keep"


def test_a_rollout_needs_no_spare_accelerator():
    assert render(CLAIM)["Deployment"]["spec"]["strategy"] == {"type": "Recreate"}
    many = render(CLAIM, POSTGRES, "replicaCount=3,persistence.accessMode=ReadWriteMany")
    assert many["Deployment"]["spec"]["replicas"] == 3
    assert many["Deployment"]["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0


def test_autoscaling_counts_the_shared_queue_once():
    objects = render(*EVERY_OPTION)
    assert "replicas" not in objects["Deployment"]["spec"]
    metrics = objects["HorizontalPodAutoscaler"]["spec"]["metrics"]
    assert {m[m["type"].lower()]["metric"]["name"]: m["type"] for m in metrics} == {
        "ocrserve_pages_queued": "Pods",
        "ocrserve_job_pages_queued": "External",
        "ocrserve_job_queue_age_seconds": "External",
    }


def test_the_ingress_passes_what_the_service_accepts():
    ingress = render(
        CLAIM,
        "ingress.enabled=true,ingress.host=ocr.example",
        "settings.max_upload_mb=500,settings.request_timeout=900",
    )["Ingress"]
    nginx = {key.split("/")[1]: v for key, v in ingress["metadata"]["annotations"].items()}
    largest_as_json = len(json.dumps(base64.encodebytes(bytes(2**20)).decode())) * 500
    assert int(nginx["proxy-body-size"].removesuffix("m")) * 2**20 > largest_as_json
    assert nginx["proxy-read-timeout"] == nginx["proxy-send-timeout"] == "900"
    assert nginx["proxy-buffering"] == "off"


def test_selectors_find_the_servers_and_not_the_test_pod():
    objects = render(*EVERY_OPTION)
    server = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    service = objects["Service"]
    budget = objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"]
    for selector in (service["spec"]["selector"], budget):
        assert selector.items() <= server.items()
        assert not selector.items() <= objects["Pod"]["metadata"]["labels"].items()
    monitor = objects["ServiceMonitor"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "ocrserve"


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (["device=cuda"], "No source of weights"),
        ([CLAIM, HOST_PATH], "give one source"),
        ([CLAIM, "device=rocm"], "device"),
        ([CLAIM, "replicas=2"], "replicas"),
        (["weights.hostPath=relative"], "hostPath"),
        ([CLAIM, "replicaCount=2"], "SQLite serves one replica"),
        ([CLAIM, "autoscaling.enabled=true"], "SQLite serves one replica"),
        ([CLAIM, POSTGRES, "replicaCount=2"], "must share their files"),
        ([CLAIM, POSTGRES, "persistence.enabled=false"], "outlive the jobs' files"),
        ([CLAIM, "settings.model=/other"], "use the value weights"),
        ([CLAIM, "extraEnv[0].name=OCRSERVE_MODEL"], "use the value weights"),
        ([CLAIM, "extraEnv[0].name=OCRSERVE_DRAIN_TIMEOUT"], "use settings.drain_timeout"),
        ([CLAIM, "settings.api_keys=secret"], "use the value apiKeys"),
        ([CLAIM, "accelerator.tensorParallelSize=2"], "raise the count"),
        ([CLAIM, "settings.webhook_secret=whsec_"], "use the value jobs.webhookSecret"),
        ([CLAIM, "ingress.enabled=true"], "Set ingress.host"),
    ],
)
def test_refusals(values, reason):
    result = attempt("helm", "template", CHART, *set_flags(values))
    assert result.returncode != 0
    assert reason in result.stderr


def test_an_a3_takes_two_devices_for_an_engine_on_one():
    container = container_of(CLAIM, "accelerator.count=2,accelerator.tensorParallelSize=1")
    assert container["resources"]["limits"] == {"huawei.com/Ascend910": 2}
    assert env_of(container)["OCRSERVE_TENSOR_PARALLEL_SIZE"] == "1"


@pytest.mark.parametrize("asked", [True, False])
def test_hccn_tool_is_mounted_only_on_request(asked):
    pod = pod_of(render(CLAIM, f"ascend.mountDriver=true,ascend.mountHccnTool={json.dumps(asked)}"))
    assert ("ascend-hccn-tool" in by_name(pod["volumes"])) is asked


def test_tmp_is_bounded_and_holds_every_admitted_upload():
    def limit(*values):
        return by_name(pod_of(render(CLAIM, *values))["volumes"])["tmp"]["emptyDir"]["sizeLimit"]

    requests = Settings.model_fields["max_requests"].default
    assert int(limit("settings.max_upload_mb=900").removesuffix("Mi")) > requests * 900
    assert limit("settings.max_requests=2") == "10592Mi"
    assert limit("tmpSize=5Gi") == "5Gi"


def test_the_webhooks_secret_comes_from_a_secret():
    environment = env_of(
        container_of(CLAIM, "settings.webhook_url=http://hook,jobs.webhookSecret.existingSecret=s")
    )
    assert environment["OCRSERVE_WEBHOOK_URL"] == "http://hook"
    assert environment["OCRSERVE_WEBHOOK_SECRET"]["secretKeyRef"]["name"] == "s"
