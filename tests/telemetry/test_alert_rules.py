import re
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import bearer, require_program
from tests.telemetry.traffic import metric

FOLDER = Path(__file__).parents[2] / "deploy" / "prometheus"
RULES = (FOLDER / "alerts.yml").read_text()


def promtool(*arguments):
    done = subprocess.run(
        [require_program("promtool"), *arguments], cwd=FOLDER, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_scrape_example_and_its_rules_are_valid():
    promtool("check", "config", "prometheus.yml")


@pytest.mark.slow
def test_each_alert_fires_when_it_should_and_not_before():
    cases = (FOLDER / "alerts_test.yml").read_text()
    assert set(re.findall(r"alert: (\w+)", RULES)) == set(re.findall(r'alertname="(\w+)"', cases))
    promtool("test", "rules", "alerts_test.yml")


def test_every_metric_and_label_in_the_rules_is_there_from_the_start(start_server):
    exposed = start_server("--no-starter").http.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(exposed) for sample in family.samples]
    selectors = re.findall(r"(bayesgate_\w+)(\{.*?\})?", RULES)
    assert selectors
    for name, matchers in selectors:
        series = [sample.labels for sample in samples if sample.name == name]
        assert series or (name == "bayesgate_outgoing_spam" and f"TYPE {name} " in exposed), name
        for label, value in re.findall(r'(\w+)!?="(.*?)"', matchers):
            assert any(labels.get(label) == value for labels in series), (name, label, value)


def test_the_metrics_show_the_threshold_and_a_gateway_without_the_token(start_server):
    server = start_server("--no-starter", score_token="secret", threshold=0.8)
    server.http.post("/checkv2", content=b"Subject: hello\n\nhello")
    server.http.headers.update(bearer("secret"))
    assert metric(server, "unauthorized_total", door="rspamd") == 1
    assert metric(server, "threshold") == 0.8
