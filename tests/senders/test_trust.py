"""A sender is trusted as far as there is proof. Each test runs with and without `authserv_id`."""

import pytest

from bayesgate.mail import read_message
from bayesgate.senders import history
from bayesgate.senders.trust import Trust
from bayesgate.tracked_dict import TrackedDict
from tests.senders.letters import ANN, BO, action, added, good, has_proof, signed, sure_spam, write_to
from tests.service.sample_mail import deliver, letter, report

BOSS = "Pat Boss <boss@firm.example>"
FOOTER = "You receive this gardening weekly because you subscribed. Manage preferences or view online."
NOTICE = (
    "has sent you a document. Open the envelope below to review and sign it. Never share this access code."
)
RETURNED = "This is the mail system. Your message could not be delivered to one or more recipients."


def post(author, text, *headers):
    return signed(f"{author} via Dev <dev@lists.example>", text, "List-Id: <dev.lists.example>", *headers)


def notice(author, text):
    return signed("Signing <docs@sign.example>", f"{NOTICE} {text}", f"Reply-To: {author}")


def bounce(text):
    report_type = "Content-Type: multipart/report; report-type=delivery-status; boundary=b"
    body = f"--b\n\n{RETURNED} {text}\n--b--"
    return signed("MAILER-DAEMON@relay.example", body, "Auto-Submitted: auto-replied", report_type)


def issue(number, host="news.example"):
    headers = "List-Unsubscribe: <https://news.example/u>", f"Message-ID: <{number}@{host}>"
    return signed("Garden <digest@news.example>", f"{good(number)} {FOOTER}", *headers)


def invoice(number):
    text = f"Statement {number} enclosed. Balance payable within thirty days, remit by transfer."
    return signed("billing@shop.example", f"{text} jackpot bonus offer claim prize winner cheap loan")


@pytest.mark.parametrize("forged_as", [letter, lambda *parts: signed(*parts, result="fail")])
@pytest.mark.parametrize(
    "pitch", [sure_spam(1), "Are you at your desk? Buy gift cards for the team meeting."]
)
def test_junking_a_forgery_leaves_the_real_sender_alone(site, forged_as, pitch):
    report(site, forgery := forged_as(BOSS, pitch), "spam", ANN)
    assert action(site, forgery) == "flag"
    for real in (signed(BOSS, good(2)), letter(BOSS, good(3))):
        assert (action(site, real), added(site, real)) == ("accept", 0)


def test_junking_many_forgeries_does_not_push_out_the_rescue_of_the_real_sender(site):
    report(site, invoice(1), "ham", ANN)
    for number in range(13):
        report(site, letter("billing@shop.example", sure_spam(number)), "spam", ANN)
    assert action(site, invoice(2)) == "accept" or not has_proof(site)


def test_a_subject_cannot_pose_as_a_correspondents_address(site):
    write_to(site, "boss@firm.example")
    for head in (b"Authentication-Results: mx; dmarc=fail\nFrom: x@y.example", b"From: Pat Boss"):
        assert added(site, head + b"\nSubject: boss@firm.example\n\n") == 0


def test_junking_a_close_copy_of_a_vendors_mail_leaves_the_vendor_alone(site):
    report(site, letter(BOSS, f"{good(2)} new account", "Message-ID: <1@crook.example>"), "spam", ANN)
    assert added(site, signed(BOSS, f"{good(2)} old account", "Message-ID: <1@firm.example>")) == 0


def test_a_report_on_a_known_forgery_counts_against_the_real_sender_for_nobody(site):
    def senders_weight():
        verdict = site.call("POST", "/score", raw=signed(BOSS, good(2)).decode(), explain="all")
        return sum(each["weight"] for each in verdict["evidence"] if each["token"].startswith("from"))

    before = senders_weight()
    assert report(site, signed(BOSS, sure_spam(1), result="fail"), "spam", ANN)["taught"] == "site"
    assert senders_weight() <= before + 0.01


def test_junking_one_post_leaves_the_list_alone(site):
    report(site, post("Crook", sure_spam(1)), "spam", ANN)
    assert {action(site, post(f"Member{n}", good(n))) for n in range(40)} == {"accept"}


def test_junking_a_scam_leaves_the_signing_service_alone(site):
    report(site, notice("crook@free.example", good(1)), "spam", ANN)
    assert action(site, notice("crook@free.example", good(1))) == "flag"
    real = notice("lawyer@firm.example", good(2))
    assert (action(site, real), added(site, real)) == ("accept", 0)


def test_junking_a_false_bounce_leaves_real_bounces_alone(site):
    report(site, bounce(good(1)), "spam", ANN)
    assert (action(site, bounce(good(2))), added(site, bounce(good(2)))) == ("accept", 0)


def test_an_answer_to_the_users_own_message_gains_whoever_writes_it(site):
    def answer(message_id, sign=letter):
        return sign("colleague@client.example", "cheap loan offer bonus", f"In-Reply-To: {message_id}")

    write_to(site, "buyer@client.example", headers=["Message-ID: <q1@site.example>"])
    verdict = deliver(site, answer("<q1@site.example>"), ANN)
    assert (verdict["action"], verdict["reason"]) == ("accept", "reply")
    assert (
        action(site, answer("<q1@site.example>"), BO) == action(site, answer("<q2@site.example>")) == "flag"
    )
    assert added(site, answer("<q1@site.example>", lambda *parts: signed(*parts, result="fail"))) == 0


def test_spam_in_a_correspondents_name_stays_out_unless_it_is_proven(site):
    write_to(site, "Friend@home.example")
    assert action(site, letter("friend@home.example", sure_spam(1))) == "flag"
    assert added(site, signed("friend@home.example", sure_spam(1), result="fail")) == 0
    verdict = deliver(site, proven := signed("friend@home.example", sure_spam(1)), ANN)
    assert verdict.get("reason") == ("correspondent" if has_proof(site) else None)
    assert verdict["action"] == ("accept" if has_proof(site) else "flag")
    assert verdict["log_odds"] - verdict.get("history_log_odds", 0) == pytest.approx(
        deliver(site, proven)["log_odds"]
    )


@pytest.mark.parametrize(
    ("to", "sent"),
    [
        (ANN, {}),
        ("ann+notes@site.example", {}),
        ("deals@crook.example", {"headers": ["Auto-Submitted: auto-replied"]}),
        ("deals@crook.example", {"text": "Unsubscribe"}),
        ("deals@crook.example", {"text": "Please remove me from your budget list"}),
        ("deals@crook.example", {"text": "退订"}),
        ("deals-leave@crook.example", {}),
        ("deals@crook.example", {"text": sure_spam(2)}),
    ],
)
def test_some_outgoing_mail_makes_no_correspondent(site, to, sent):
    write_to(site, to, **sent)
    assert (action(site, signed(to, sure_spam(1))), added(site, signed(to, sure_spam(1)))) == ("flag", 0)


def test_writing_to_a_list_does_not_let_in_all_that_it_passes_on(site):
    write_to(site, "dev@lists.example")
    assert action(site, post("Crook", sure_spam(1))) == "flag"


def test_rescuing_a_notice_lets_in_nobody_else_who_uses_the_service(site):
    report(site, notice("lawyer@firm.example", "claim bonus offer loan"), "ham", ANN)
    assert action(site, notice("lawyer@firm.example", "claim bonus offer prize cheap")) == "accept"
    scam = signed("Signing <docs@sign.example>", sure_spam(1), "Reply-To: crook@free.example")
    assert (action(site, scam), added(site, scam)) == ("flag", 0)


def test_a_junked_newsletters_next_issue_is_junk_for_that_user_alone(site):
    report(site, issue(1), "spam", ANN)
    verdict = deliver(site, issue(2), ANN)
    assert (verdict["action"], verdict["reason"]) == ("flag", "own_report")
    assert action(site, issue(2), BO) == "accept"


def test_junking_a_forged_newsletter_leaves_the_real_one_alone(site):
    report(site, issue(1, "crook.example").replace(b"dmarc=pass", b"dmarc=none"), "spam", ANN)
    assert action(site, issue(2)) == "accept"


def test_a_rescued_senders_next_invoice_arrives_and_spam_in_their_name_does_not(site):
    report(site, invoice(1), "ham", ANN)
    assert action(site, invoice(2)) == "accept"
    assert added(site, invoice(2), BO) == 0
    forged = letter("billing@shop.example", "casino lottery pills bitcoin tonight only")
    assert added(site, forged) == 0


def test_a_rescued_sender_whose_mail_always_fails_authentication_arrives_next_time(site):
    def failing(raw):
        return raw.replace(b"dmarc=pass", b"dmarc=fail")

    report(site, failing(invoice(1)), "ham", ANN)
    assert (added(site, failing(invoice(2))), added(site, failing(invoice(2)), BO)) == (-12, 0)
    assert added(site, signed("billing@shop.example", "casino lottery pills tonight", result="fail")) == 0


def test_a_rescue_helps_other_words_that_come_the_same_way(site):
    def note(text, host):
        return letter("Kim <kim@home.example>", text, f"Message-ID: <1@{host}>")

    report(site, note("jackpot bonus", "mail.example"), "ham", ANN)
    assert added(site, note("lunch on friday", "mail.example")) == -3
    assert added(site, note("lunch on friday", "crook.example")) == 0


def opinion(reported, is_spam, at, coming, scores, authserv_id=""):
    """What a report on a message that scored `at` says of the coming one."""
    history.note(personal := TrackedDict(), [ANN], read_message(reported, authserv_id), 1, is_spam, at)
    found = Trust(personal.entries, {}, read_message(coming, authserv_id), scores).opinion_of(ANN)
    return found and (found.decides or found.log_odds)


@pytest.mark.parametrize(("authserv_id", "like_it"), [("mx", "accept"), ("", -12)])
def test_a_rescue_is_worth_less_to_far_worse_mail_in_the_same_form(authserv_id, like_it):
    rescued, coming = (signed("docs@sign.example", f"{NOTICE} {text}") for text in ("lease", "prize"))
    assert [opinion(rescued, False, 4, coming, each, authserv_id) for each in (8, 10)] == [like_it, -6]
    assert opinion(rescued, False, -9, coming, 4, authserv_id) == like_it


def test_junking_close_forgeries_of_a_correspondent_loses_none_of_their_mail(site):
    write_to(site, "boss@firm.example")
    for pitch in ("new account", "call me"):
        report(site, forgery := letter(BOSS, f"{good(2)} {pitch}"), "spam", ANN)
    assert action(site, signed(BOSS, f"{good(2)} as agreed")) == "accept"
    assert action(site, forgery) == "flag"


def test_a_correspondent_outlasts_one_junked_message_and_if_proven_not_two(site):
    write_to(site, "boss@firm.example")
    report(site, signed(BOSS, good(2)), "spam", ANN)
    assert action(site, signed(BOSS, good(3))) == "accept"
    report(site, signed(BOSS, good(3)), "spam", ANN)
    assert action(site, signed(BOSS, good(4))) == ("flag" if has_proof(site) else "accept")


def test_junking_a_copy_of_a_newsletter_with_a_broken_signature_leaves_the_real_one_alone(site):
    copy = issue(1).replace(b"dmarc=pass", b"dkim=fail header.d=news.example; dmarc=none")
    report(site, copy, "spam", ANN)
    assert action(site, issue(2)) == "accept"


def test_list_mail_that_was_surely_good_stays_junked_whatever_its_next_issue_scores():
    first, second = (letter("a@news.example", text, "List-Id: <news.example>") for text in (FOOTER, NOTICE))
    assert [opinion(first, True, at, second, -15) for at in (-6, 1)] == [20, None]


def test_a_word_or_a_name_that_only_looks_special_still_makes_a_correspondent(site):
    write_to(site, "maria@home.example", text=f"Unsubstantiated, so we adopt outside review. {good(1)}")
    verdict = deliver(site, signed("Maria Via <maria@home.example>", sure_spam(1)), ANN)
    assert verdict.get("history_log_odds", verdict.get("reason")) == (
        "correspondent" if has_proof(site) else -3
    )


def test_chinese_mail_resembles_by_its_words(site):
    def bill(text):
        return letter("财务部 <caiwu@huaqiang.example>", text)

    report(site, bill("您好，三月份对账单见附件，请核对金额后于月底前安排付款。"), "ham", ANN)
    assert added(site, bill("您好，四月份对账单见附件，请核对后尽快安排付款。")) < 0
    assert added(site, bill("恭喜中奖，免费领取限时优惠，代开各类发票。")) == 0


def test_answering_a_rescued_sender_takes_nothing_from_the_rescue(site):
    report(site, invoice(1), "ham", ANN)
    rescued = added(site, invoice(2))
    write_to(site, "billing@shop.example")
    assert added(site, invoice(2)) == rescued


def test_writing_to_a_junked_sender_lets_them_in_again(site):
    report(site, issue(1), "spam", ANN)
    write_to(site, "digest@news.example")
    assert action(site, issue(2)) == "accept"


def test_what_history_adds_is_shown_as_a_token_and_the_rest_is_the_sites_score(site):
    write_to(site, "friend@home.example")
    raw = letter("friend@home.example", sure_spam(1))
    verdict = site.call("POST", "/score", raw=raw.decode(), recipient=[ANN], explain=3)
    assert verdict["evidence"][0] == {"token": "history:correspondent", "weight": verdict["history_log_odds"]}
    parts = [
        verdict["prior_log_odds"],
        verdict["other_log_odds"],
        *(e["weight"] for e in verdict["evidence"]),
    ]
    assert sum(parts) == pytest.approx(verdict["log_odds"])
    assert verdict["log_odds"] == pytest.approx(deliver(site, raw)["log_odds"] + verdict["history_log_odds"])
    assert site.call("GET", "/admin/deliveries")["deliveries"][0]["history_log_odds"] == -3


def test_a_caller_with_no_token_learns_nothing_of_a_users_history(site):
    write_to(site, "friend@home.example")
    raw = signed("friend@home.example", sure_spam(1))
    verdict = site.http.post("/score", content=raw, params={"recipient": ANN}).json()
    assert (verdict["action"], verdict["log_odds"]) == ("flag", deliver(site, raw)["log_odds"])


def test_history_is_the_same_after_a_save_and_a_restart(site):
    report(site, issue(1), "spam", ANN)
    report(site, invoice(1), "ham", ANN)
    before = [deliver(site, raw, ANN) | {"revision": 0, "model_version": 0} for raw in (issue(2), invoice(2))]
    site.call("POST", f"/admin/models/{site.call('POST', '/admin/models')['version']}/activate", force=True)
    site.restart()
    assert [
        deliver(site, raw, ANN) | {"revision": 0, "model_version": 0} for raw in (issue(2), invoice(2))
    ] == before
