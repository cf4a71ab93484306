"""What a caller without a token, and a web page, can do and learn."""

import pytest

from tests.harness import FEEDBACK_TOKEN, Server, bearer
from tests.service.sample_mail import deliver, letter, message, report, teach

PROOF = "Authentication-Results: mx; dmarc=pass header.from=far.example"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    store = tmp_path_factory.mktemp("callers") / "store"
    with Server(store, "--no-starter", enforce_after=20, threshold=0.9, authserv_id="mx") as server:
        teach(server, range(25))
        yield server


def spam_from(sender):
    return letter(sender, f"{message('spam', 100)} {message('spam', 101)}", PROOF)


def write_to(client, address):
    envelope = {"User": "bob", "From": "bob@site.example", "Rcpt": address}
    return client.post("/checkv2", content=letter("bob@site.example", "lunch?"), headers=envelope).json()


def test_only_a_caller_with_a_token_makes_mail_outgoing_and_a_correspondent(site):
    assert "OUTGOING" in write_to(site.relay, "friend@far.example")["symbols"]
    forged = write_to(site.http, "spammer@far.example")
    assert "OUTGOING" not in forged["symbols"] and "token" in forged["notice"]
    site.flush()
    assert deliver(site, spam_from("friend@far.example"), "bob@site.example")["action"] == "accept"
    assert deliver(site, spam_from("spammer@far.example"), "bob@site.example")["action"] == "flag"


@pytest.mark.parametrize("headers", [{}, bearer("a guess")])
def test_a_caller_without_a_token_gets_the_sites_verdict_and_a_notice(site, headers):
    write_to(site.relay, "friend@far.example")
    report(site, letter("dull@far.example", message("ham", 100), PROOF), "spam", "bob@site.example")
    site.flush()
    for raw in (spam_from("friend@far.example"), letter("dull@far.example", message("ham", 101), PROOF)):
        anyones = site.http.post("/score", content=raw).json()
        assert "notice" not in anyones and deliver(site, raw, "bob@site.example") != anyones
        asked = {"raw": raw.decode(), "recipient": "bob@site.example"}
        single = site.http.post("/score", json=asked, headers=headers).json()
        batch = site.http.post("/score/batch", json={"messages": [asked]}, headers=headers).json()
        assert batch["results"] == [single]
        assert "token" in single.pop("notice") and single == anyones


def test_rules_hold_without_a_token(site):
    site.call("POST", "/admin/rules", effect="allow", sender="shop@far.example", recipient="ann@site.example")
    verdict = site.http.post(
        "/score?recipient=ann@site.example", content=spam_from("shop@far.example")
    ).json()
    assert (verdict["action"], verdict["reason"]) == ("accept", "allow_rule")


def test_deliveries_without_a_token_teach_nothing_and_the_operator_is_told(start_server):
    server = start_server("--no-starter", enforce_after=20)
    teach(server, range(25))

    def revision_after_deliveries(client):
        labels = ("spam", "ham")
        batch = [
            {"raw": letter("a@far.example", message(each, n)).decode()}
            for n in range(100, 300)
            for each in labels
        ]
        client.post("/score/batch", json={"messages": batch, "recipient": "ann@site.example"})
        server.flush()
        return server.score("lunch")["revision"]

    before = server.call("GET", "/admin/status")
    assert before["tokenless_deliveries"] == {"count": 0, "last_at": None}
    assert revision_after_deliveries(server.http) == before["revision"]
    assert revision_after_deliveries(server.relay) > before["revision"]
    told = server.call("GET", "/admin/status")["tokenless_deliveries"]
    assert told["count"] == 400 and told["last_at"]
    assert "bayesgate_tokenless_deliveries_total 400.0" in server.http.get("/metrics").text


@pytest.mark.parametrize("options", [{}, {"recipient": "nobody@site.example"}])
def test_a_flood_without_a_token_pushes_no_delivery_out_of_the_log(start_server, options):
    server = start_server(delivery_log_records=40)
    deliver(server, letter("a@far.example", "lunch"), "ann@site.example")
    server.http.post("/score/batch", json={"messages": [{"text": "flood"}] * 100, **options})
    deliver(server, letter("a@far.example", "dinner"), "ann@site.example")
    last, first = server.call("GET", "/admin/deliveries", recipient="ann@site.example")["deliveries"]
    assert last["id"] - first["id"] - 1 == 10
    assert 'deliveries_dropped_total{cause="overload"} 90.0' in server.http.get("/metrics").text


@pytest.mark.parametrize(
    ("origin", "host", "status"),
    [
        ("https://other.example", "127.0.0.1:8000", 403),
        ("null", "127.0.0.1:8000", 403),
        ("http://localhost:3000", "localhost:8000", 403),
        ("http://rebound.example:8000", "rebound.example:8000", 403),
        ("http://localhost:8000", "localhost:8000", 200),
        ("http://[::1]:8000", "[::1]:8000", 200),
        ("https://192.0.2.1", "192.0.2.1", 200),
        (None, "filter.site.example:8000", 200),
    ],
)
def test_a_page_that_may_be_foreign_needs_a_token(site, origin, host, status):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    for method, path in (("POST", "/score"), ("POST", "/checkv2"), ("GET", "/stat"), ("GET", "/metrics")):
        for token, expected in (("a guess", status), (FEEDBACK_TOKEN, 200)):
            reply = site.http.request(method, path, content="lunch", headers=headers | bearer(token))
            assert reply.status_code == expected, path
    assert site.http.get(
        "/console/main.js", headers=headers
    ).is_success  # a browser names its origin for this
