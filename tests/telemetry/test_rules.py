import json

import pytest

from bayesgate.errors import InvalidInputError
from bayesgate.senders.rule_lists import read_rules
from tests.harness import run_cli
from tests.service.sample_mail import teach
from tests.telemetry.traffic import deliver, found, mail

on_sqlite = pytest.mark.parametrize("database_url", [None])

FORGED = "Authentication-Results: mx.site.example; dmarc=fail header.from=vendor.example\n"


def add(server, effect, sender=None, recipient=None, **options):
    return server.call("POST", "/admin/rules", effect=effect, sender=sender, recipient=recipient, **options)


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


@pytest.mark.parametrize(
    "text",
    [
        "ann@a.example\nb.example",
        "\ufeff# partners\r\n\r\n  ANN@a.example  # since May\r\n*@B.example\r\n",
        "ann@a.example, @b.example;",
        "ann@a.example；*.b.example",
        '"Lee, Ann" <ann@a.example>\nb.example.',
        "Shop.example <ann@a.example>\nb.example",
        "mailto:ann@a.example\n.b.example",
        "welcomelist_from ann@a.example *@b.example",
        "ann@a.example\tOK\nb.example OK trusted partner",
        "Name,E-mail Address\nShop.example,ann@a.example\nNobody,\n,b.example",
        "Name,Email\nLee &amp; Co #2,ann@a.example\nShop;s,b.example",
        "Email\nann@a.example\nb.example",
    ],
)
def test_a_list_is_read_as_people_write_it(text):
    expected = ["allow ann@a.example for everyone", "allow b.example for everyone"]
    assert list(map(str, read_rules(text, "allow", None).rules)) == expected


@pytest.mark.parametrize(
    "text",
    ["block a.example for ann@site.example", "sender;effect;recipient\na.example;Block;ann@site.example"],
)
def test_a_line_may_say_its_own_effect_and_recipient(text):
    assert read_rules(text, None, None).rules == [("block", "a.example", "ann@site.example")]


@pytest.mark.parametrize(
    "line",
    ["ann@", "192.0.2.7", "a*@b.example", "b.example DUNNO", "b.example REJECT", "allow", "*@*", "word"],
)
def test_a_line_that_is_unclear_is_named(line):
    with pytest.raises(InvalidInputError, match="line 2"):
        read_rules(f"a.example\n{line}", "allow", None)
