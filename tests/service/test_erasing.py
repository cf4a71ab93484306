"""After an erasure no file of the store holds the person, and all else works as before."""

import json
import threading
from contextlib import closing

import pytest

from bayesgate.errors import UnavailableError
from bayesgate.ledger.change import Change
from bayesgate.ledger.entries import steps_of
from bayesgate.store.queries.ledger import newest_samples
from bayesgate.store.store import Store
from bayesgate.telemetry.delivery_log import DeliveryLog
from bayesgate.versions import retention
from tests.harness import eventually
from tests.senders.letters import added, good, send
from tests.service.sample_mail import deliver, letter, message, report, scores, shell, teach
from tests.store.handling import traces

ZELDA, BO, CY = "zquill@site.example", "bo@site.example", "cy@site.example"
DOCTOR = "drgrey@clinic.example"
HERS = ("zquill", "biopsy", "divorce", "lawyer.example")
SETTINGS = {"enforce_after": 10, "threshold": 0.9}

RESULTS = letter(DOCTOR, f"your biopsy {good(1)}")
FROM_HER = letter("Z <ZQuill+home@Site.example>", f"my divorce {good(2)}")
QUOTING = letter("ads@shop.example", f"{message('spam', 70)} sent to ZQUILL@site.example")


def erase(server, address=ZELDA, **options):
    return server.call("POST", "/admin/erase", address=address, **options)


def listings(server):
    paths = ("feedback", "rules", "deliveries", "correspondents", "history", "models")
    return [server.call("GET", f"/admin/{path}") for path in paths]


def live_with(server, *, zelda):
    """The same past, with or without what Zelda did and was sent."""
    teach(server, range(12))
    server.call(
        "POST", "/admin/rules", effect="block", sender="junk.example", recipient=BO, note="zquill asked"
    )
    deliver(server, letter("all@news.example", good(3)), BO, *["ZQuill+news@site.example"] * zelda, CY)
    report(server, QUOTING, "spam", BO)
    send(server, letter(BO, good(4)), "friend@home.example", *[ZELDA] * zelda, user="bo", sender=BO)
    if zelda:
        deliver(server, RESULTS, ZELDA)
        deliver(server, FROM_HER, BO)
        deliver(server, letter("x@y.example", f"{message('spam', 72)} biopsy"), ZELDA)
        newest = server.call("GET", "/admin/deliveries")["deliveries"][0]["id"]
        server.call("POST", f"/admin/deliveries/{newest}/report", label="spam")
        report(server, RESULTS, "ham", "ZQuill")
        report(server, FROM_HER, "ham", BO)
        report(server, letter("x@y.example", message("spam", 71)), "spam", "zquill+x@site.example")
        send(server, letter(ZELDA, good(5)), DOCTOR, user="zquill", sender=ZELDA)
        server.call("POST", "/admin/rules", effect="allow", sender="lawyer.example", recipient="zquill")
        gone = server.call("POST", "/admin/rules", effect="block", sender=ZELDA, note="divorce")
        server.call("DELETE", f"/admin/rules/{gone['id']}")
        revoked = server.call("POST", "/admin/feedback/revoke", reporter=ZELDA)
        server.call("POST", "/admin/feedback/reinstate", revoke=revoked["revision"])
    teach(server, [20])
    server.call("POST", "/admin/rollback")  # which leaves a version behind
    left = server.call("GET", "/admin/models")["versions"]
    server.call(
        "POST",
        f"/admin/models/{[v for v in left if v['kind'] == 'left'][-1]['version']}/activate",
        force=True,
    )
    teach(server, [21])
    return server


@pytest.fixture
def site(start_empty):
    return live_with(start_empty(**SETTINGS), zelda=True)


def test_no_file_holds_her_with_mail_flowing_nor_after_a_restart_or_a_rollback(site, tmp_path):
    shell(site, "backup", tmp_path / "own.backup")
    shell(site, "restore", tmp_path / "own.backup", "--force")
    assert {word for _, word in traces(site, HERS)} == set(HERS)
    done = threading.Event()

    def flow():
        while not done.is_set():
            flowed.append(deliver(site, letter("a@b.example", good(100 + len(flowed))), CY))

    flowed, flowing = [], threading.Thread(target=flow)
    flowing.start()
    try:
        eventually(lambda: flowed)
        answer = json.loads(shell(site, "erase", "<ZQuill+Any@Site.Example>", "--json").stdout)
    finally:
        done.set()
        flowing.join()
    assert not traces(site, HERS) and len(answer["backups_removed"]) == 1
    before = scores(site.restart())
    site.call("POST", "/admin/rollback")
    site.call("POST", "/admin/feedback/revoke", reporter=BO)
    site.call("POST", "/admin/feedback/reinstate", since="2000-01-01")
    site.call("POST", "/admin/models")
    assert not traces(site, HERS) and scores(site) != before
    assert shell(site, "backup", tmp_path / "later.backup").stderr == ""
    assert b"zquill" not in (tmp_path / "later.backup").read_bytes().lower()


def test_the_model_is_that_of_a_site_that_never_knew_her_and_others_keep_what_is_theirs(
    site, start_server, tmp_path
):
    twin = live_with(start_server("--no-starter", store=tmp_path / "twin", **SETTINGS), zelda=False)
    probes = [good(1), good(2), message("spam", 71), "sent to zquill@site.example", "biopsy divorce"]
    assert scores(site, probes) != scores(twin, probes)
    assert added(site, FROM_HER, BO) and added(site, RESULTS, ZELDA)
    answer = erase(site)
    assert [answer[name] for name in ("deliveries", "reports", "reports_quoting", "rules")] == [7, 4, 1, 2]
    assert scores(site, probes) == scores(twin, probes)

    shared = site.call("GET", "/admin/deliveries", sender="all@news.example")["deliveries"]
    assert [each["recipients"] for each in shared] == [[BO, CY]]
    [rule] = site.call("GET", "/admin/rules")["rules"]
    assert (rule["recipient"], rule["note"]) == (BO, "(erased) asked")
    [user] = site.call("GET", "/admin/correspondents")["users"]
    assert (user["user"], user["correspondents"]) == ("bo", 1)
    newest = site.call("GET", "/admin/history")["history"][0]
    assert newest["kind"] == "erase" and "zquill" not in json.dumps(listings(site)).lower()

    for each in (site, twin):  # which replays Bo's report from its keys
        each.call("DELETE", f"/feedback/{each.call('GET', '/admin/feedback')['reports'][-1]['id']}")
    assert scores(site, probes) == scores(twin, probes)
    assert added(site, QUOTING, BO) == added(twin, QUOTING, BO) > 0
    assert not added(site, FROM_HER, BO) and not added(site, RESULTS, ZELDA)


def test_an_address_goes_from_each_header_that_the_log_shows(start_server):
    server, address = start_server("--no-starter"), "王小芳@公司.example"
    headers = f"From: {address} <x@y.example>\nList-Id: <{address}>\nMessage-ID: <{address}>"
    deliver(server, f"{headers}\nSubject: 发给{address}的\n\n{good(1)}", BO)
    assert erase(server, address)["deliveries"] == 1 and not traces(server, ["王小芳"])
    assert server.call("GET", "/admin/deliveries")["deliveries"][0]["subject"] == "发给(erased)的"


def test_a_dry_run_changes_nothing_and_names_what_is_out_of_reach(site):
    saved = site.call("POST", "/admin/models")["version"]
    before = listings(site), scores(site)
    foreseen = erase(site, dry_run=True)
    assert (listings(site), scores(site)) == before
    assert f"the saved version {saved}" in [each["what"] for each in foreseen["out_of_reach"]]
    assert erase(site) | {"dry_run": True, "revision": foreseen["revision"]} == foreseen
    site.call("POST", f"/admin/models/{saved}/activate", force=True)
    assert site.score("biopsy")["log_odds"] == site.score("unheardof")["log_odds"]


def test_a_mistyped_address_or_a_domain_erases_nobody(site):
    before = listings(site)[:4], scores(site)
    for refused in ("site.example", "@site.example", "*@site.example", "zquill@", "quill", " ", "(self)"):
        assert site.admin.post("/admin/erase", json={"address": refused}).status_code == 422, refused
    for address in (
        "zquill@site.exmaple",
        "quill@site.example",
        "z%@site.example",
        "zq.ill@site.example",
        "bo@x.example",
    ):
        assert "check its spelling" in erase(site, address)["warnings"][-1]
    assert (listings(site)[:4], scores(site)) == before
    assert site.relay.post("/admin/erase", json={"address": ZELDA}).status_code in (401, 403)


def test_a_login_that_two_addresses_share_is_left_and_can_be_erased_by_itself(site):
    deliver(site, letter("a@b.example", good(9)), "zquill@branch.example")
    answer = erase(site)
    assert answer["login"] is None and "the login zquill" in [each["what"] for each in answer["out_of_reach"]]
    assert site.call("GET", "/admin/feedback", reporter="zquill")["total"] == 1
    assert erase(site, "zquill")["reports"] == 1
    assert site.call("GET", "/admin/deliveries", recipient="zquill@branch.example")["total"] == 1


def test_reports_older_than_a_revoke_reaches_lose_her_name_and_are_named(start_empty):
    server = start_empty(retention_reports=4, **SETTINGS)
    report(server, RESULTS, "ham", ZELDA)
    teach(server, range(3))
    for work in (retention.checkpoint, retention.tidy):
        server.portal.call(server.service.ask, work)
    assert added(server, RESULTS, ZELDA)
    assert "older than a revoke reaches" in json.dumps(erase(server)["out_of_reach"])
    assert not traces(server, ["zquill"]) and not added(server.restart(), RESULTS, ZELDA)


@pytest.mark.slow
def test_another_node_forgets_her_too(start_server, postgres, tmp_path):
    settings = SETTINGS | {"database_url": postgres.new_database()}
    site = live_with(start_server("--no-starter", **settings), zelda=True)
    other = start_server(store=tmp_path / "other", **settings)
    assert traces(other, ["biopsy"]) > {("dump", "biopsy")}
    revision = erase(site)["revision"]
    eventually(lambda: other.score("lunch")["revision"] >= revision and not traces(other, HERS))
    assert scores(other) == scores(site) and listings(other) == listings(site)


def test_an_erasure_that_fails_halfway_is_finished_by_the_next(site, monkeypatch):
    def fail(*_):
        raise UnavailableError("the disk went away")

    for owner, step in ((Change, "save"), (DeliveryLog, "erase")):
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, fail)
            assert site.admin.post("/admin/erase", json={"address": ZELDA}).status_code == 503
        assert traces(site, HERS) and scores(site) == scores(site.restart())
    erase(site)
    assert not traces(site, HERS)


@pytest.mark.parametrize("address", [ZELDA, "weiß@straße.example"])
def test_a_report_that_only_quotes_her_counts_no_more_than_before(start_empty, address):
    site = start_empty(**SETTINGS)
    teach(site, range(12))
    missed = " ".join(message("ham", number) for number in range(6))  # one lesson does not make it spam
    report(site, letter("ads@shop.example", f"{missed} sent to {address}"), "spam", BO)
    before = scores(site, [missed])
    assert erase(site, address)["reports_quoting"] == 1
    assert scores(site, [missed]) == pytest.approx(before)


def test_the_keys_of_her_deliveries_go_with_their_records(site):
    def samples():
        database = Store(site.store, site.settings["database_url"]).database
        with closing(database), database.connect() as db:
            return {each.delivery for each in steps_of(newest_samples(db, 100))}

    def logged():
        return {each["id"] for each in site.call("GET", "/admin/deliveries")["deliveries"]}

    assert (before := samples()) <= logged()
    erase(site)
    assert before > samples() == before & logged() != set()
