import json
import re
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from ocrserve import metrics
from tests.deploy.chart import EVERY_OPTION, render
from tests.deploy.queries import (
    ALERTS,
    DASHBOARD,
    adapter_names,
    all_queries,
    metric_names,
    rules_in,
    scraping,
)
from tests.deploy.tools import ROOT, run, tool
from tests.support.documents import numbered_pdf
from tests.support.fake_engine import FakeEngine
from tests.support.servers import server_thread

CASES = Path(__file__).with_name("alert_cases.yml")
RULES = rules_in(yaml.safe_load(ALERTS.read_text()))
NAMES = {name for query in all_queries() for name in metric_names(query)} | adapter_names()
VLLM_NAMES = {name for name in NAMES if name.startswith("vllm:")}


def test_every_alert_fires_on_its_fault():
    assert "SUCCESS" in run("promtool", "test", "rules", CASES)
    tested = set(re.findall(r'alertname="(\w+)"', CASES.read_text()))
    assert tested == {rule["alert"] for rule in RULES}


def test_names_are_found_wherever_they_stand():
    query = 'sum by (le) (rate(a_b{c="d"}[5m])) / vllm:e > 0.5 or absent(f == 1)'
    assert metric_names(query) == {"a_b", "vllm:e", "f"}


def test_prometheus_scrapes_every_metric_that_is_queried(tmp_path):
    tool("prometheus")
    with server_thread(tmp_path, FakeEngine()) as client:
        client.post("/ocr", content=numbered_pdf([1, 2])).raise_for_status()
        with scraping(client.base_url.netloc.decode(), tmp_path) as prometheus:
            [pages] = prometheus.query('ocrserve_pages_total{job="ocrserve",status="ok"}')
            assert float(pages["value"][1]) >= 2
            assert NAMES - VLLM_NAMES - prometheus.names() == set()
            for query in all_queries():
                prometheus.query(query)  # Raises unless it is valid.
            assert len(rules_in(prometheus.get("rules"))) == len(RULES)


def test_vllm_declares_the_metrics_that_are_queried():
    """By its source, since the fake engine has none of them."""
    if not (spec := find_spec("vllm")):
        pytest.skip("vLLM is not installed")
    source = (Path(spec.origin).parent / "v1/metrics/loggers.py").read_text()
    declared = set(re.findall(r'name="(vllm:\w+)"', source))
    assert VLLM_NAMES
    assert {re.sub("_(bucket|total)$", "", name) for name in VLLM_NAMES} <= declared


def test_the_adapter_serves_what_the_autoscaler_asks_for():
    scaled = render(*EVERY_OPTION)["HorizontalPodAutoscaler"]["spec"]["metrics"]
    assert {each[each["type"].lower()]["metric"]["name"] for each in scaled} == adapter_names()


def test_the_chart_ships_the_dashboard_and_scopes_the_alerts_to_its_release(tmp_path):
    objects = render(*EVERY_OPTION)
    assert json.loads(objects["ConfigMap"]["data"]["ocrserve.json"]) == DASHBOARD
    alerts = objects["PrometheusRule"]["spec"]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(alerts))
    assert f"{len(RULES)} rules" in run("promtool", "check", "rules", tmp_path / "rules.yml")
    scope = '{job="ocrserve",namespace="docs",service="ocr-ocrserve"'
    for rule in rules_in(alerts):
        for name in metric_names(rule["expr"]):
            assert rule["expr"].count(name) == rule["expr"].count(name + scope), rule["alert"]


def test_the_manual_lists_every_metric_and_alert():
    manual = (ROOT / "docs/monitoring.md").read_text()
    declared = set(re.findall(r'"(ocrserve_\w+)"', Path(metrics.__file__).read_text()))
    assert set(re.findall(r"`(ocrserve_\w+)`", manual)) == declared
    assert set(re.findall(r"`(Ocrserve\w+)`", manual)) == {rule["alert"] for rule in RULES}
