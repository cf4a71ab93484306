import json

import pytest

from bayesgate.senders.envelope import Envelope
from tests.harness import run_cli
from tests.service.sample_mail import teach
from tests.telemetry.traffic import deliver, figures, found, mail, metric, report

on_sqlite = pytest.mark.parametrize("database_url", [None])

FORGED = "Authentication-Results: mx.site.example; dmarc=fail header.from=vendor.example\n"


def add(server, effect, sender=None, recipient=None, **options):
    return server.call("POST", "/admin/rules", effect=effect, sender=sender, recipient=recipient, **options)


def changed(server, *rule):
    return add(server, *rule, dry_run=True)["recent"]["changed"]


def decided(server, raw, *recipients):
    verdict = deliver(server, raw, *recipients)
    return verdict["action"], verdict.get("rule")


def test_a_rule_made_from_a_delivery_holds_for_its_recipient_through_switches_and_restarts(site):
    site.call("POST", "/admin/models")
    deliver(site, mail("spam"))
    rule = add(site, "allow", delivery=found(site)[0]["id"])
    assert (rule["sender"], rule["recipient"]) == ("billing@vendor.example", "ann@site.example")
    teach(site, [6])
    site.call("POST", "/admin/models")
    site.call("POST", "/admin/rollback")
    site.restart()
    assert decided(site, mail("spam", 101)) == ("accept", rule["id"])
    assert found(site)[0]["reason"] == "allow_rule"
    assert decided(site, mail("spam", 101), "bob@site.example") == ("flag", None)
    site.call("DELETE", f"/admin/rules/{rule['id']}")
    assert decided(site, mail("spam", 101)) == ("flag", None)
    history = [
        each["detail"] for each in site.call("GET", "/admin/history")["history"] if each["kind"] == "rules"
    ]
    assert history[0] == {"deleted": "allow billing@vendor.example for ann@site.example"}
    assert history[1]["added"] == history[0]["deleted"]


@on_sqlite
def test_the_rule_for_the_fewest_recipients_wins_and_then_that_for_the_fewest_senders(site):
    raw = mail("ham", sender="Billing@Mail.Vendor.example")
    for effect, sender, recipient in [
        ("block", "*.example", None),
        ("allow", "vendor.example", None),
        ("block", "billing@mail.vendor.example", None),
        ("allow", "@vendor.example", "site.example"),
        ("block", "vendor.example", "ANN@site.example"),
    ]:
        rule = add(site, effect, sender, recipient)
        expected = "accept" if effect == "allow" else "flag"
        assert decided(site, raw, "ann+bills@site.example") == (expected, rule["id"])
        pair = {"sender": "B <Billing@Mail.Vendor.example>", "recipient": "ann@site.example"}
        assert site.call("GET", "/admin/rules/deciding", **pair)["rule"]["id"] == rule["id"]
    assert site.call("GET", "/admin/rules/deciding", sender="a@b.test") == {"rule": None}
    odd = {"sender": "billing@vendor.example", "recipient": '"Front; desk"@site.example'}
    winner = site.call("GET", "/admin/rules/deciding", **odd)["rule"]
    assert (winner["recipient"], decided(site, raw, odd["recipient"])[1]) == ("site.example", winner["id"])
    assert decided(site, mail("spam", sender="billing@notvendor.test")) == ("flag", None)
    assert add(site, "block", "vendor.example", "ann@site.example")["status"] == "unchanged"
    assert add(site, "allow", "vendor.example", "ann@site.example")["status"] == "replaced"
    assert site.call("GET", "/admin/rules")["total"] == 5


@on_sqlite
def test_a_forged_sender_is_not_allowed_and_a_blocked_one_is_only_flagged(start_site):
    site = start_site(authserv_id="mx.site.example", block_threshold=0.71)
    add(site, "allow", "billing@vendor.example")
    assert deliver(site, mail("spam"))["action"] == "accept"
    assert deliver(site, mail("spam", headers=FORGED))["action"] != "accept"
    rule = add(site, "block", "例子.中国")
    for sender in ("a@例子.中国", "a@xn--fsqu00a.xn--fiqs8s"):
        assert decided(site, mail("ham", sender=sender)) == ("flag", rule["id"])


@on_sqlite
def test_a_delivery_to_several_does_not_widen_a_rule_unasked(site):
    deliver(site, mail("spam"), "ann@site.example", "bob@site.example")
    wanted = {"effect": "allow", "delivery": found(site)[0]["id"]}
    assert "2 recipients" in site.admin.post("/admin/rules", json=wanted).json()["detail"]
    assert add(site, **wanted, recipient="everyone")["recipient"] is None
    assert site.relay.post("/admin/rules", json=wanted).status_code == 403


def test_a_large_import_is_one_short_line_of_history(site):
    text = "\n".join(f"sender{number}@vendor.example" for number in range(10_000))
    assert (
        site.call("POST", "/admin/rules/import", text=text, effect="block", dry_run=True)["added"] == 10_000
    )
    assert site.call("POST", "/admin/rules/import", text=text, effect="block")["added"] == 10_000
    assert site.call("POST", "/admin/rules/import", text=text, effect="block")["unchanged"] == 10_000
    assert decided(site, mail("ham", sender="sender9999@vendor.example")) == ("flag", 10_000)
    [entry] = [each for each in site.call("GET", "/admin/history")["history"] if each["kind"] == "rules"]
    assert entry["detail"]["added"].endswith("and 9,997 more")
    assert len(json.dumps(entry)) < 400


@on_sqlite
def test_the_shell_changes_rules_beside_a_service(site, tmp_path):
    def rules(*arguments):
        return json.loads(run_cli("rules", *arguments, "--json", "--store", site.store).stdout)

    (tmp_path / "list.txt").write_text("# 供应商\r\nvendor.example\r\n", encoding="utf-16")
    rules("import", tmp_path / "list.txt", "--effect", "allow")
    assert decided(site, mail("spam")) == ("accept", 1)
    rules("add", "block", "--delivery", found(site)[0]["id"])
    assert decided(site, mail("spam")) == ("flag", 2)
    site.stop()
    rules("delete", 1)
    assert [rule["id"] for rule in rules("list")["rules"]] == [2]


@on_sqlite
def test_each_recipient_gets_a_verdict_of_their_own(site):
    allowed = add(site, "allow", "vendor.example", "one.example")["id"]
    blocked = add(site, "block", "vendor.example", "two.example")["id"]
    recipients = "Ann@one.example", "bob@two.example", "cy@three.example"
    for label, unruled in (("spam", "flag"), ("ham", "accept")):
        verdict = deliver(site, mail(label), *recipients)
        expected = [("accept", "allow_rule", allowed), ("flag", "block_rule", blocked), (unruled, None, None)]
        assert [each["recipient"] for each in verdict["recipients"]] == list(recipients)
        for verdicts in (verdict["recipients"], found(site)[0]["verdicts"]):
            assert [(each["action"], each["reason"], each.get("rule")) for each in verdicts] == expected
            assert {each["spam_probability"] for each in verdicts} == {verdict["spam_probability"]}
        assert verdict["action"] == "accept"
    assert "reason" not in verdict and "recipients" not in deliver(site, mail("ham", 7))
    assert [len(found(site, recipient=name, action="flag")) for name in ("ann", "bob", "cy")] == [0, 2, 1]
    assert len(found(site, action="flag")) == 2
    shown = run_cli("deliveries", "--recipient", "bob", "--store", site.store).stdout
    assert "bob@two.example: flag, because: block rule" in shown
    report(site, mail("ham"), "ham", "bob")
    assert figures(site, "false_positives") == {"v1": 1}


def test_a_mailbox_behind_an_alias_gets_its_own_verdict_and_the_delivery_is_counted_once(site):
    async def to_mailbox(mailbox):
        envelope = Envelope(("sales@site.example",), queue_id="Q1", trusted=True, mailbox=mailbox)
        return await site.service.score(await site.service.read(mail("spam").encode()), "spamd", envelope)

    add(site, "allow", "vendor.example", "sales@site.example")
    add(site, "block", "vendor.example", "maria")
    deliver(site, mail("spam"), "sales@site.example", queue_id="Q1")
    mailboxes = "maria@site.example", "tom", "maria@site.example"
    assert [site.portal.call(to_mailbox, each)["action"] for each in mailboxes] == ["flag", "accept", "flag"]
    [logged] = found(site, recipient="maria", action="flag")
    assert logged["recipients"] == ["sales@site.example", "maria@site.example", "tom"]
    assert found(site) == [logged] and metric(site, "verdicts_total") == 1


@on_sqlite
@pytest.mark.parametrize(
    ("name", "covered"),
    [
        ("maria.garcia", {"maria.garcia+x@site.example", "maria.garcia"}),
        ("maria.garcia@site.example", {"maria.garcia+x@site.example"}),
        ("site.example", {"maria.garcia+x@site.example", "info@sales.site.example"}),
        ("info", {"info@sales.site.example"}),
    ],
)
def test_a_rule_its_check_and_the_search_agree_on_whom_a_name_means(site, name, covered):
    everyone = {
        "maria.garcia+x@site.example",
        "maria.garcia",
        "info@sales.site.example",
        "a@off-site.example",
    }
    everyone |= {"ana.maria.garcia@other.info"}
    add(site, "block", "vendor.example", name)
    assert {each for each in everyone if decided(site, mail("ham"), each)[1]} == covered
    check = {"sender": "billing@vendor.example"}
    assert {
        e for e in everyone if site.call("GET", "/admin/rules/deciding", **check, recipient=e)["rule"]
    } == covered
    assert {each["recipients"][0] for each in found(site, recipient=name)} == covered


@on_sqlite
@pytest.mark.parametrize(
    ("sender", "hit", "miss"),
    [
        (
            "list:Deals <Deals.run.example>",
            {"headers": "List-Id: <deals.run.example>\n"},
            {"headers": "List-Id: <b.example>\n"},
        ),
        (
            "link:run.example",
            {"text": "https://u@WWW.Run.example./a"},
            {"text": "https://run.example@b.example/run.example"},
        ),
        (
            "envelope:run.example",
            {"mail_from": "b+1@mta.run.example"},
            {"mail_from": "run.example@b.example"},
        ),
        ("client:192.0.2.0/24", {"client_ip": "::ffff:192.0.2.9"}, {"client_ip": "192.0.3.9"}),
        ("client:2001:db8::/32", {"client_ip": "IPv6:2001:DB8::1"}, {"client_ip": "unknown"}),
    ],
)
def test_a_rule_stops_a_campaign_that_changes_its_from(site, sender, hit, miss):
    def sent(number, headers="", text="", **envelope):
        raw = mail("ham", sender=f"a@host{number}.example", headers=headers) + text
        return deliver(site, raw, **envelope).get("rule")

    rule = add(site, "block", sender)
    assert (sent(1, **hit), sent(2, **hit), sent(3, **miss)) == (rule["id"], rule["id"], None)
    assert site.call("GET", "/admin/rules/deciding", sender=sender)["rule"]["id"] == rule["id"]
    allowing = site.admin.post("/admin/rules", json={"effect": "allow", "sender": sender})
    assert allowing.status_code == (200 if sender.startswith("client:") else 422)
    assert "can only block" in allowing.text or sent(4, **hit) == allowing.json()["id"]


@on_sqlite
def test_rules_of_one_kind_come_and_go_without_disturbing_each_other(site):
    def deciding():
        return deliver(site, mail("ham"), client_ip="192.0.2.9").get("rule")

    wide = add(site, "block", "client:192.0.0.0/16")["id"]
    narrow, other = (add(site, "block", f"client:192.0.{third}.0/24")["id"] for third in (2, 3))
    site.call("DELETE", f"/admin/rules/{other}")
    assert deciding() == narrow
    deleted = site.call("DELETE", f"/admin/rules/{narrow}")
    assert deciding() == wide
    site.call("POST", "/admin/rules/undo", revision=deleted["revision"])
    assert deciding() == narrow
    site.restart()
    assert deciding() == narrow and add(site, "block", "new.example")["id"] > other


@on_sqlite
def test_a_from_cannot_pose_as_an_allowed_client(site):
    add(site, "allow", "client:192.0.2.7")
    assert decided(site, mail("spam", sender="a@client:192.0.2.7/32")) == ("flag", None)


def test_a_dry_run_starts_from_the_present_rules(site):
    rule = add(site, "allow", "billing@vendor.example")
    deliver(site, mail("spam"))
    deliver(site, mail("spam", 101, sender="crook@free.example"))
    assert (
        changed(site, "block", "billing@vendor.example"),
        changed(site, "allow", "crook@free.example"),
    ) == (1, 1)
    site.call("DELETE", f"/admin/rules/{rule['id']}")
    assert (
        changed(site, "block", "billing@vendor.example"),
        changed(site, "allow", "billing@vendor.example"),
    ) == (0, 1)
    add(site, "allow", "free.example")
    assert (changed(site, "allow", "crook@free.example"), changed(site, "block", "crook@free.example")) == (
        0,
        1,
    )


def test_a_dry_run_ranks_a_rule_on_links_as_scoring_does(site):
    rule = add(site, "block", "link:shop.example", "ann@site.example")
    assert decided(site, mail("ham") + "\nhttps://shop.example/\n") == ("flag", rule["id"])
    assert changed(site, "allow", "vendor.example") == 0
    add(site, "allow", "vendor.example")
    assert changed(site, "allow", "billing@vendor.example", "ann@site.example") == 1
    assert changed(site, "block", "billing@vendor.example", "ann@site.example") == 0


def test_a_dry_run_knows_a_rule_that_one_of_several_froms_met(site):
    rule = add(site, "block", "vendor.example")
    assert decided(site, "From: other@free.example\n" + mail("ham")) == ("flag", rule["id"])
    recent = add(site, "block", "vendor.example", "ann@site.example", dry_run=True)["recent"]
    assert (recent["matched"], recent["changed"]) == (1, 0)


def test_a_dry_run_frees_no_disputed_mail(site):
    sealed = FORGED.replace("dmarc", "arc=pass; dmarc") + "List-Id: <dev.lists.example>\n"
    assert decided(site, sealed + mail("spam")) == ("flag", None)
    assert found(site)[0]["authentication"] == "disputed"
    assert add(site, "allow", "vendor.example", dry_run=True)["recent"]["changed"] == 0


def test_a_dry_run_says_what_a_rule_does_to_recent_mail_and_warns_by_what_the_log_shows(site):
    for number in range(4):
        deliver(site, mail("ham", number, sender=f"p{number}@free.example"), f"u{number % 2}@site.example")
    deliver(site, mail("spam", sender="crook@free.example"))
    deliver(site, mail("ham", sender="news@shop.example"))
    add(site, "allow", "p0@free.example")
    trial = add(site, "block", "free.example", dry_run=True)
    counts = [trial["recent"][name] for name in ("examined", "matched", "changed", "senders", "recipients")]
    assert (trial["status"], counts) == ("added", [6, 4, 3, 3, 2])
    changed = [(each["sender"], each["before"], each["after"]) for each in trial["recent"]["deliveries"]]
    assert changed == [(f"p{number}@free.example", "accept", "flag") for number in (3, 2, 1)]
    assert "4 senders" in trial["warnings"][0]
    listed = "block free.example\nallow crook@free.example\nblock shop.example"
    imported = site.call("POST", "/admin/rules/import", text=listed, dry_run=True)["recent"]
    assert [each["after"] for each in imported["deliveries"]] == ["flag", "accept", "flag", "flag", "flag"]
    assert (imported["changed"], imported["newly_flagged"]) == (5, 4)
    assert site.call("GET", "/admin/rules")["total"] == 1
    assert "own domain" in add(site, "block", "u0@site.example", dry_run=True)["warnings"][0]
    assert "own domain" in add(site, "allow", "boss@site.example", dry_run=True)["warnings"][0]
    assert "own domain" in site.call("POST", "/admin/rules/import", text="allow site.example")["warnings"][0]
    for harmless in (("block", "shop.example"), ("block", "free.example", "u0"), ("allow", "free.example")):
        assert add(site, *harmless, dry_run=True)["warnings"] == []


def test_an_import_shows_its_rules_and_is_undone_in_one_step(site):
    add(site, "allow", "a.example", note="asked for by sales")
    add(site, "block", "b.example")
    before = site.call("GET", "/admin/rules")
    listed = {"text": "a.example\nb.example\nc.example", "effect": "block"}
    preview = site.call("POST", "/admin/rules/import", **listed, dry_run=True)
    statuses = {"a.example": "replaced", "b.example": "unchanged", "c.example": "added"}
    assert ({each["sender"]: each["status"] for each in preview["rules"]}, preview["undo"]) == (
        statuses,
        None,
    )
    revision = site.call("POST", "/admin/rules/import", **listed)["undo"]
    undone = site.call("POST", "/admin/rules/undo", revision=revision)
    assert (undone["deleted"], undone["restored"]) == (2, 1)
    assert site.admin.post("/admin/rules/undo", json={"revision": revision}).status_code == 404
    assert site.call("GET", "/admin/rules") == site.restart().call("GET", "/admin/rules") == before
    assert decided(site, mail("spam", sender="x@a.example")) == ("accept", 1)
    run_cli("rules", "undo", site.call("DELETE", "/admin/rules/1")["revision"], store=site.store)
    assert site.call("GET", "/admin/rules") == before


@on_sqlite
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Name;E-Mail\r\nMüller;hans@a.example\r\n", "cp1252"),
        ("Müller,hans@a.example\r\n", "cp1252"),
        ("姓名,电子邮件地址\r\n王芳,hans@a.example\r\n", "gbk"),
        ("王芳,hans@a.example\r\n", "gbk"),
    ],
)
def test_the_shell_imports_what_excel_saves(site, tmp_path, text, encoding):
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    run_cli("rules", "import", tmp_path / "list.csv", "--effect", "allow", "--store", site.store)
    assert [each["sender"] for each in site.call("GET", "/admin/rules")["rules"]] == ["hans@a.example"]
