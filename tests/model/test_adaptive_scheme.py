"""The default scheme and its table file, held against the docs."""

import json
import math

import numpy as np
import pytest

from tests.service.sample_mail import message, scores, teach


@pytest.fixture
def server(start_server):
    running = start_server("--no-starter", decay=1)
    teach(running, range(20))
    running.report(message("ham", 99), "ham")
    return running


def saved_table(server):
    return server.call("GET", f"/admin/models/{server.call('POST', '/admin/models')['version']}/table")


def test_a_score_follows_from_the_table_by_the_documented_formula(server):
    table = saved_table(server)
    [block], (spam, ham) = table["blocks"], table["totals"]["messages"]
    verdict = server.score("claim the budget prize", subject="Casino", explain="all")
    spam_errors, ham_errors = (each + 4 for each in table["totals"]["errors"])
    evening = (spam_errors / ham_errors) ** (0.1 + 0.8 * 300 / (300 + spam + ham))
    factors = [1, (spam + 1) / (ham + 1), min(1, 1 / evening), min(1, evening)]
    columns = zip(*(block[name] for name in ("spam", "ham", "spam_errors", "ham_errors")), strict=True)
    counts = dict(zip(block["tokens"], np.array(list(columns)), strict=True))
    counts["subject:casino"] = 0.1 * counts["casino"]
    total = size = 0
    for token in (each["token"] for each in verdict["evidence"]):
        emphasis = 3 if token.startswith("subject:") else 0.5 if " " in token else 1
        s, h, s_errors, h_errors = counts.get(token, np.zeros(4)) * factors + 0.4
        total += emphasis * 0.0225 * (9 * math.log(s_errors / h_errors) + 2 * math.log(s / h))
        size += emphasis
    assert verdict["log_odds"] == pytest.approx(total / (size / 100) ** 0.67)


def test_a_corrected_message_gets_the_reported_label_and_its_neighbours_keep_theirs(server):
    mistaken = "your casino bonus for the office party raffle is ready to collect from reception"
    assert server.score(mistaken)["label"] == "spam"
    server.report(mistaken, "ham")
    assert server.score(mistaken)["label"] == "ham"
    assert {server.score(message("spam", number))["label"] for number in range(100, 110)} == {"spam"}


def test_a_table_still_loads_after_a_json_tool_has_laid_it_out_anew(server):
    before, laid_out = scores(server), json.dumps(saved_table(server), indent=2, sort_keys=True)
    reply = server.admin.post(
        "/admin/models/import", content=laid_out.replace("\n", "\r\n").encode("utf-8-sig")
    )
    server.report("claim your casino prize today", "ham")
    server.call("POST", f"/admin/models/{reply.json()['version']}/activate", force=True)
    assert scores(server) == before


def test_decay_without_end_drops_every_token_and_learning_goes_on(server):
    for _ in range(3):
        server.call("POST", "/admin/decay", factor=1e-200)
    assert server.call("GET", "/admin/status")["tokens"] == 0
    teach(server, range(30, 35))
    after = scores(server)
    assert after[0] > 0 > after[1]
    assert scores(server.restart()) == after
