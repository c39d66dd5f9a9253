"""The alerts, the dashboard and the scaler, against a real Prometheus that scrapes a real server."""

import json
import re
import shutil
import urllib.parse
from pathlib import Path

import pytest
import yaml

import models
import whittle_onnx
from harness import CHECKOUT, Daemon, Whittled, fetch, free_port, run
from manifests import only

OVERLAY = "overlays/production"
ALERT_CASES = Path(__file__).with_name("alert_cases.yaml")


def alerts():
    return [rule for group in only("PrometheusRule", OVERLAY)["spec"]["groups"] for rule in group["rules"]]


def dashboard_queries():
    panels = json.loads(only("ConfigMap", OVERLAY)["data"]["whittle.json"])["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    return [query.replace("$namespace", "whittle").replace("$__rate_interval", "10m") for query in queries]


def scaler_queries():
    return [trigger["metadata"]["query"] for trigger in only("ScaledObject", OVERLAY)["spec"]["triggers"]]


def write_rules(folder):
    (folder / "alerts.yaml").write_text(yaml.safe_dump(only("PrometheusRule", OVERLAY)["spec"]))
    return folder / "alerts.yaml"


def prometheus_command(folder, port, server):
    # The operator adds the label `namespace` to each pod's series.
    target = {"targets": [f"127.0.0.1:{server.metrics_port}"], "labels": {"namespace": "whittle"}}
    configuration = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(write_rules(folder))],
        "scrape_configs": [{"job_name": "whittle", "static_configs": [target]}],
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(configuration))
    places = [f"--config.file={folder}/prometheus.yaml", f"--storage.tsdb.path={folder}/data"]
    return ["prometheus", *places, f"--web.listen-address=127.0.0.1:{port}"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Whittled(tmp_path_factory.mktemp("server"), "--workers=1") as server:
        yield server


@pytest.fixture(scope="module")
def query(tmp_path_factory, server):
    """Asks a Prometheus that has seen the server before and after some jobs."""
    folder, port = tmp_path_factory.mktemp("prometheus"), free_port()

    def ask(expression):
        reply = fetch(f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
        return [float(series["value"][1]) for series in json.loads(reply)["data"]["result"]]

    with Daemon(prometheus_command(folder, port, server), folder / "prometheus.log") as prometheus:
        prometheus.wait_for(lambda: ask("up == 1"))
        for jobs in (1, 2):
            whittle_onnx.Client(server.address).optimize(models.layer())
            prometheus.wait_for(lambda jobs=jobs: ask('sum(whittle_calls_total{reason="OK"})') == [jobs])
        yield ask


def test_every_selector_finds_a_series(query):
    """With its labels: one that is missing until its first event would hide that event from `increase`."""
    expressions = [rule["expr"] for rule in alerts()] + dashboard_queries() + scaler_queries()
    selectors = {selector for text in expressions for selector in re.findall(r"whittle_\w+(?:\{.*?\})?", text)}
    assert len(selectors) > 20
    assert [selector for selector in selectors if not query(selector)] == []


def test_every_panel_and_the_scaler_get_data(query):
    assert [expression for expression in dashboard_queries() + scaler_queries() if not query(expression)] == []


def test_a_healthy_server_raises_no_alert(query):
    assert [rule["alert"] for rule in alerts() if query(rule["expr"])] == []


def test_the_scraped_port_is_the_metrics_port():
    [endpoint] = only("PodMonitor", OVERLAY)["spec"]["podMetricsEndpoints"]
    [container] = only("Deployment", OVERLAY)["spec"]["template"]["spec"]["containers"]
    [port] = [port["containerPort"] for port in container["ports"] if port["name"] == endpoint["port"]]
    assert {"name": "WHITTLED_METRICS_LISTEN", "value": f"0.0.0.0:{port}"} in container["env"]


def test_promtool_accepts_the_metrics(server):
    assert run("promtool", "check", "metrics", input=fetch(f"http://127.0.0.1:{server.metrics_port}/metrics")) == ""


def test_promtool_passes_the_alerts_cases(tmp_path):
    write_rules(tmp_path)
    assert "SUCCESS" in run("promtool", "test", "rules", shutil.copy(ALERT_CASES, tmp_path))


@pytest.mark.parametrize("alert", [rule["alert"] for rule in alerts()])
def test_each_alert_has_cases_and_a_remedy(alert):
    checks = [check for case in yaml.safe_load(ALERT_CASES.read_text())["tests"] for check in case["alert_rule_test"]]
    assert {"exp_alerts" in check for check in checks if check["alertname"] == alert} == {True, False}
    assert f"`{alert}`" in (CHECKOUT / "docs/operations.md").read_text()
