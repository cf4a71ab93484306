"""What the feedback token can do in a day is bounded, under whatever names."""

import pytest

from tests.service.sample_mail import message, report


def statuses(server, reporters, label="spam", first=0):
    return [
        report(server, message(label, n), label, name)["status"] for n, name in enumerate(reporters, first)
    ]


def test_a_name_is_one_reporter_in_any_spelling_and_across_restarts(start_empty):
    server = start_empty(reporter_daily_cap=3)
    assert statuses(server, ["mal", "Mal"]) == ["learned"] * 2
    assert statuses(server.restart(), [" MAL ", "ｍａｌ", "m\u200bal"], first=2) == [
        "learned",
        "held",
        "held",
    ]
    assert [each["reporter"] for each in server.call("GET", "/admin/reporters")["reporters"]] == ["mal"]


def test_the_tags_of_an_address_share_its_cap(start_empty):
    server = start_empty(reporter_daily_cap=2)
    assert statuses(server, ["mal@x", "mal+1@x", "mal+2@x", "mal@y"]) == [
        "learned",
        "learned",
        "held",
        "learned",
    ]


def test_new_names_share_one_cap_and_a_trap_has_its_own(start_server):
    server = start_server(
        "--no-starter",
        feedback_daily_cap=3,
        reporter_daily_cap=1,
        spam_traps="Trap@x, other",
        spam_trap_daily_cap=2,
    )
    assert statuses(server, ["a", "", "c", "d"]) == ["learned"] * 3 + ["held"]
    assert statuses(server, ["trap@x"] * 3, first=10) == ["learned", "learned", "held"]
    assert statuses(server, ["other"], "ham") == ["held"]


def test_the_feedback_token_cannot_decay_the_model_away(start_server):
    server = start_server("--no-starter", decay=1)
    replies = [report(server, f"noise{n}", "spam", f"name{n}", decay=0.99) for n in range(60)]
    assert ["notice" in reply for reply in replies] == [False] * 35 + [True] * 25
    decays = [each["decay"] for each in server.call("GET", "/admin/feedback", limit=60)["reports"]]
    assert decays == [1] * 25 + [0.99] * 35
    saved = server.call("POST", "/admin/models")["version"]
    assert server.call("GET", f"/admin/models/{saved}/table")["totals"]["scale"] == pytest.approx(0.99**35)
    assert server.relay.post("/feedback?label=spam&decay=0.5", content="hello").status_code == 403
