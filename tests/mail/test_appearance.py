"""Evidence of shape and of impersonation, and disguises that cost nothing."""

import pytest

from bayesgate.mail import identity, read_message
from bayesgate.model import ModelSettings, train
from tests.mail.test_origin import BORDER, SITE, evidence, read
from tests.mail.writing import mail
from tests.model.made_up import tokenize

TO = "To: Lin Wei <lin.wei@brightfield.example>\nDate: today\n"


def signs(field, message, authserv_id=""):
    found = evidence(read(message, authserv_id))
    assert found == evidence(read(f"Delivered-To: alias@other.example\n{BORDER}{message}", authserv_id))
    return {token.removeprefix(f"{field}:") for token in found if token.startswith(f"{field}:")}


@pytest.mark.parametrize(
    ("sender", "expected"),
    [
        ("Shop <news@shop.example>", ""),
        ('"news@shop.example" <News@shop.example>', ""),
        ("Bright Ideas <a@fieldwork.example>", ""),
        ('"service@bank.example" <x@bad.example>', "address-in-name"),
        ("=?utf-8?q?Brightfield_IT?= <x@bad.example>", "own-domain-in-name"),
        ("ＬＩＮ ＷＥＩ <x@bad.example>", "recipient-in-name"),
        ("x@brightfie1d.example", "look-alike-domain"),
        ("x@brigthfield.example", "look-alike-domain"),
        ("x@brightfeld.example", "look-alike-domain"),
        ("x@brightfield.co.uk", "look-alike-domain"),
        ("x@brightfield-mail.example", "look-alike-domain"),
        ("x@brightfield.example.bad.example", "look-alike-domain"),
        ("x@" + "brіghtfіeld.example".encode("idna").decode(), "look-alike-domain"),
        ("lin.wei@brightfield.example", "own-address own-domain"),
        ("boss@brightfield.example\nMessage-ID: <1@pc.brightfield.example>", "own-domain"),
        ("boss@brightfield.example\nReply-To: x@bad.example", "own-domain own-domain-from-outside"),
        (
            "boss@brightfield.example\nAuthentication-Results: a; dmarc=fail",
            "own-domain own-domain-from-outside",
        ),
    ],
)
def test_a_sender_who_poses_is_noticed_in_every_copy(sender, expected):
    assert signs("impersonation", f"From: {sender}\n{TO}\nhello") == set(expected.split())


def test_a_proven_colleague_poses_as_nobody():
    proof = f"Authentication-Results: {SITE}; dmarc=pass\n"
    assert signs("impersonation", f"{proof}From: boss@brightfield.example\n{TO}\nhi", SITE) == set()


def test_a_picture_with_hardly_a_word_has_a_shape_of_its_own():
    head = f"From: a@shop.example\n{TO}Content-Type: text/html\n\n"
    filler = "words " * 99
    picture = f"<a href=//a.example><img src=a alt='{filler}'><img src=b width=1><p hidden>{filler}</p>Click"
    assert {"images<2", "text<32", "picture-or-link,text<32", "mostly-hidden"} < signs(
        "shape", head + picture
    )
    article = filler + "<a href=//a.example>more</a>"
    assert signs("shape", head + article) == {"text<1024", "images<1", "text<1024,images<1"}


def test_a_photo_with_no_words_shares_no_shape_with_a_picture_that_leads_to_a_site():
    head = f"From: a@shop.example\n{TO}Content-Type: "
    photo = signs("shape", head + "image/jpeg; name=a.jpg\n\nJFIF")
    assert photo == {"no-link,text<64,images<4"}
    assert not photo & signs("shape", head + "text/html\n\n<a href=//a.example><img src=a></a>")


DISGUISES = [
    "Subject: Re: offer",
    "Subject: Fwd: offer",
    "Subject: 回复：offer",
    "In-Reply-To: <1@site.example>\nReferences: <1@site.example>",
    "User-Agent: Mozilla Thunderbird\nX-Mailer: Microsoft Outlook\nThread-Index: AQH",
    "List-Id: Our Team <team.site.example>\nPrecedence: list\nSender: team@site.example",
    "List-Unsubscribe: <https://news.example/u>\nFeedback-ID: 1",
    "DKIM-Signature: v=1; a=rsa-sha256; d=shop.example; s=k1",
    "Reply-To: Ann <ann@site.example>\nReceived: from pc.site.example by out.site.example",
]


@pytest.mark.parametrize("disguise", DISGUISES)
def test_what_costs_nothing_convicts_and_never_acquits(disguise):
    def tokens(extra, body):
        subject = "" if extra.startswith("Subject") else "Subject: offer\n"
        return tokenize(read(f"From: a@shop.example\n{TO}{subject}{extra}\n\n{body}"))

    def gain(is_usual_in_spam):
        """What the disguise adds to a text of the class that lacked it in training."""
        bodies = {is_usual_in_spam: "one two three", not is_usual_in_spam: "four five six"}
        examples = [
            (tokens(disguise if c == is_usual_in_spam else "X: y", bodies[c]), c) for c in (True, False)
        ]
        scorer = train(ModelSettings(normalize_length=False), examples * 20).scorer()
        after, before = (scorer.evidence(tokens(extra, "four five six")) for extra in (disguise, "X: y"))
        return after - before

    assert gain(False) == pytest.approx(0, abs=1e-9)
    assert gain(True) > 0.1


def test_a_message_id_like_good_mails_does_not_acquit():
    def tokens(message_id):
        return tokenize(read(f"From: a@shop.example\n{TO}Message-ID: <{message_id}>\n\nhello"))

    good = tokens("01a-b@mailer.example")
    scorer = train(ModelSettings(), [(good, False), (tokens("7@shop.example"), True)] * 20).scorer()
    assert scorer.evidence(good) == pytest.approx(scorer.evidence(tokens("X.Y@new.example")))


def test_re_still_speaks_for_mail_that_is_good_without_it():
    def tokens(subject, body):
        return tokenize(read_message(mail(body, subject=subject)))

    examples = [(tokens(b"Re: a", "one two three"), False), (tokens(b"a", "four five six"), True)]
    scorer, reply = train(ModelSettings(), examples * 20).scorer(), tokens(b"Re: a", "one two three")
    weights, rest = scorer.explain(reply)
    assert weights[reply.names().index("subject:re")] < 0 == rest


def test_encrypted_messages_have_no_words_and_are_still_told_apart():
    first, second = (
        read_message(
            mail(f"-----BEGIN PGP MESSAGE-----\nVersion: 2\n\n{line}\nab==\n=AbCd\n-----END PGP MESSAGE-----")
        )
        for line in ("aB3/" * 16, "cD4+" * 16)
    )
    assert (first.text, second.text) == (b"", b"") and identity(first) != identity(second)
    pitch = "-----BEGIN PGP MESSAGE-----\nClaim your\nprize\n-----END PGP MESSAGE-----"
    assert read_message(mail(pitch)).text.split() == [b"Claim", b"your", b"prize"]
