"""The PromQL of the dashboard, the alerts and the autoscaler's adapter, and a Prometheus for it."""

import json
import re
from contextlib import contextmanager

import httpx
import yaml

from tests.deploy.chart import CHART
from tests.deploy.tools import PATIENCE_SECONDS, ROOT, daemon
from tests.support.ports import reserve_port

ALERTS = CHART / "files/alerts.yml"
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
SUFFIXES = {"counter": [""], "gauge": [""], "histogram": ["_bucket", "_sum", "_count"]}


def rules_in(alerts):
    return [rule for group in alerts["groups"] for rule in group["rules"]]


def all_queries():
    panels = [
        target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())
    ]
    panels = [q.replace("$__rate_interval", "1m").replace("$instance", ".+") for q in panels]
    return panels + [rule["expr"] for rule in rules_in(yaml.safe_load(ALERTS.read_text()))]


def metric_names(query):
    """Every name that is not a function, a keyword or a label."""
    bare = re.sub(r"\{[^}]*\}|\[[^]]*\]|\bby \([^)]*\)", " ", query)
    return set(re.findall(r"\b[a-z][\w:]*+(?!\s*\()", bare)) - {"and", "or", "unless"}


def adapter_names():
    adapter = (ROOT / "deploy/monitoring/prometheus-adapter.yaml").read_text()
    return set(re.findall(r"ocrserve_\w+", adapter))


class Prometheus:
    def __init__(self, client):
        self._client = client

    def get(self, route, **params):
        return self._client.get(f"/api/v1/{route}", params=params).raise_for_status().json()["data"]

    def query(self, query):
        return self.get("query", query=query)["result"]

    def names(self):
        """Declared ones too: a counter with labels has no series before its first event."""
        declared = {
            name + suffix
            for name, [about] in self.get("metadata").items()
            for suffix in SUFFIXES.get(about["type"], ())
        }
        return declared | set(self.get("label/__name__/values"))


@contextmanager
def scraping(address, folder):
    """A Prometheus on compose's own configuration, once it has scraped the service."""
    config = yaml.safe_load((ROOT / "deploy/monitoring/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "2s"}
    config["rule_files"] = [str(ALERTS)]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [address]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = reserve_port()
    flags = [
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    url = f"http://127.0.0.1:{port}"
    client = httpx.Client(base_url=url, timeout=PATIENCE_SECONDS, trust_env=False)
    with client, daemon("prometheus", *flags, folder=folder) as wait:
        prometheus = Prometheus(client)
        wait(lambda: prometheus.query('up{job="ocrserve"} == 1'))
        yield prometheus
