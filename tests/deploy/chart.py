"""Renders the chart."""

from functools import cache

import yaml

from tests.deploy.tools import ROOT, run

CHART = ROOT / "deploy/helm/ocrserve"
CLAIM = "weights.existingClaim=weights"
DOWNLOAD = "weights.download.enabled=true"
HOST_PATH = "weights.hostPath=/srv/weights"
POSTGRES = "jobs.databaseUrl.existingSecret=jobs"
EVERY_OPTION = (
    DOWNLOAD,
    "weights.download.model=owner/name,weights.download.revision=v1",
    "weights.download.endpoint=https://mirror.example,weights.download.token.existingSecret=hub",
    POSTGRES,
    "jobs.blobUrl.existingSecret=jobs,jobs.secretKey.existingSecret=jobs",
    "jobs.s3Credentials.existingSecret=s3,apiKeys.existingSecret=keys,persistence.enabled=false",
    "autoscaling.enabled=true,podDisruptionBudget.enabled=true",
    "ingress.enabled=true,ingress.host=ocr.example,ingress.tlsSecret=tls,ingress.className=nginx",
    "serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true",
    "nodeSelector.pool=ocr,tolerations[0].operator=Exists,imagePullSecrets[0].name=pull",
    "schedulerName=volcano,podLabels.team=a,podAnnotations.note=b",
    "extraEnv[0].name=TZ,extraEnv[0].value=UTC",
)


def set_flags(values):
    return [f"--set={value}" for value in values]


@cache
def render(*values):
    """The release's objects by kind; the Pod is that of `helm test`."""
    text = run("helm", "template", "ocr", CHART, "--namespace=docs", *set_flags(values))
    return {each["kind"]: each for each in yaml.safe_load_all(text) if each}


def pod_of(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]


def by_name(items):
    return {item["name"]: item for item in items}


def env_of(container):
    return {item["name"]: item.get("value", item.get("valueFrom")) for item in container["env"]}
