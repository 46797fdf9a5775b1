"""A real API server admits the chart. It has no nodes, so nothing runs."""

import os
import secrets
import ssl

import httpx
import pytest
import yaml

from tests.deploy.chart import CHART, CLAIM, EVERY_OPTION, HOST_PATH, render, set_flags
from tests.deploy.tools import DEVICES, PATIENCE_SECONDS, daemon, run
from tests.support.ports import reserve_port

ENFORCE = "pod-security.kubernetes.io/enforce"
OPERATOR_GROUP = "monitoring.coreos.com"


class Cluster:
    def __init__(self, api, folder):
        self.api, self._folder = api, folder

    def create(self, path, body):
        return self.api.post(path, json=body).raise_for_status()

    def namespace(self, level):
        metadata = {"generateName": "test-", "labels": {ENFORCE: level}}
        name = self.create("/api/v1/namespaces", {"metadata": metadata}).json()["metadata"]["name"]
        account = {"metadata": {"name": "default"}}
        self.create(f"/api/v1/namespaces/{name}/serviceaccounts", account)
        return name

    def install(self, namespace, *values):
        flags = [f"--kubeconfig={self._folder}/kubeconfig", f"--namespace={namespace}"]
        # Nothing of the user's own clusters or Helm set-up may be picked up.
        env = {"PATH": os.environ["PATH"], "HOME": str(self._folder)}
        run("helm", "upgrade", "--install", "ocr", CHART, *flags, *set_flags(values), env=env)
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments/ocr-ocrserve"
        return self.api.get(path).raise_for_status().json()

    def admit(self, namespace, pod):
        """Pod Security only warns about a Deployment; it is a Pod that it refuses."""
        body = {"metadata": {"name": "pod"}, "spec": pod["spec"]}
        options = {"dryRun": "All", "fieldValidation": "Strict"}
        return self.api.post(f"/api/v1/namespaces/{namespace}/pods", json=body, params=options)


def declare_operator_kind(cluster, kind, wait):
    """The Prometheus Operator's kinds, without their schemas."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": OPERATOR_GROUP,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": f"{plural}.{OPERATOR_GROUP}"}, "spec": spec}
    cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    wait(lambda: cluster.api.get(f"/apis/{OPERATOR_GROUP}/v1/{plural}").is_success)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    etcd_port, peer_port, port = reserve_port(), reserve_port(), reserve_port()
    etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    url, token = f"https://127.0.0.1:{port}", secrets.token_hex()
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": url, "certificate-authority": str(certificate)}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    etcd_flags = [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}",
        f"--listen-peer-urls={peer}",
    ]
    server_flags = [
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
        f"--token-auth-file={folder}/tokens.csv",
        f"--service-account-issuer={url}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--watch-cache=false",
    ]
    client = httpx.Client(
        base_url=url,
        headers={"Authorization": f"Bearer {token}"},
        verify=ssl.create_default_context(cafile=certificate),
        timeout=PATIENCE_SECONDS,
        trust_env=False,
    )
    with client, daemon("etcd", *etcd_flags, folder=folder) as wait_for_etcd:
        wait_for_etcd(lambda: httpx.get(f"{etcd}/health", trust_env=False).is_success)
        with daemon("kube-apiserver", *server_flags, folder=folder) as wait:
            wait(lambda: client.get("/readyz").is_success)
            cluster = Cluster(client, folder)
            for kind in ("ServiceMonitor", "PrometheusRule"):
                declare_operator_kind(cluster, kind, wait)
            yield cluster


@pytest.mark.parametrize("device", DEVICES)
def test_install_and_upgrade_at_the_restricted_level(cluster, device):
    namespace = cluster.namespace("restricted")
    for values in ((f"device={device}", CLAIM), (f"device={device}", *EVERY_OPTION)):
        deployment = cluster.install(namespace, *values)
        objects = render(*values)
        rendered = objects["Deployment"]["spec"]["template"]
        for pod in (deployment["spec"]["template"], rendered, objects["Pod"]):
            reply = cluster.admit(namespace, pod)
            assert reply.status_code == httpx.codes.CREATED, reply.text


@pytest.mark.parametrize("values", [HOST_PATH, f"{CLAIM},ascend.mountDriver=true"])
def test_host_paths_need_the_privileged_level(cluster, values):
    pod = render(values)["Deployment"]["spec"]["template"]
    refusal = cluster.admit(cluster.namespace("baseline"), pod)
    assert refusal.status_code == httpx.codes.FORBIDDEN
    assert "hostPath" in refusal.text
    assert cluster.admit(cluster.namespace("privileged"), pod).status_code == httpx.codes.CREATED
