"""The messages here and in reported_cases/ are model-written."""

import base64
from pathlib import Path

import pytest

from bayesgate.documents import read_reported
from bayesgate.mail import identity, read_message
from bayesgate.mail.reported import originals_of

CASES = Path(__file__).parent / "reported_cases"

SPAM = """\
Received: from out.prizes.example (out.prizes.example [203.0.113.9]) by mx.site.example with ESMTP
From: Prize Desk <desk@prizes.example>
To: lin@site.example
Message-ID: <1@prizes.example>
Subject: Claim your prize

Claim your lottery prize today. Send the transfer fee to http://prizes.example/pay
"""
HARMLESS = SPAM.partition("\n\n")[0] + "\n\nThe minutes of the meeting are on the shared drive.\n"
REPORT = """\
Spam detection software on "mx.site.example" thinks that this is spam.
Write to the postmaster for details.

Content preview:  Claim your lottery prize today. Send the transfer
   fee to http://prizes.example/pay [...]

Content analysis details:   (9.1 points, 5.0 required)

 pts rule name              description
---- ---------------------- --------------------------------------------------
 3.5 BAYES_99               BODY: probability is 99 to 100%
-0.0 URIBL_BLOCKED          The query was blocked. See
                            http://wiki.example/DnsBlocklists
  10 URIBL_BLACK            Listed link
"""
OUTSIDE = "from [127.0.0.1] (unknown [203.0.113.9]) by mx.site.example (Postfix) with ESMTP id 1"
ORIGINAL = "message/rfc822; x-spam-type=original"


def wrap(note, *attached, kind="message/rfc822", **headers):
    headers = {"From": "lin@site.example", "To": "help@site.example", "Subject": "Fwd: a prize"} | headers
    lines = [f"{name.replace('_', '-')}: {value}\n" for name, value in headers.items()]
    boundary = f"b{sum(map(len, attached))}"
    parts = [f"Content-Type: text/plain\n\n{note}", *(f"Content-Type: {kind}\n\n{each}" for each in attached)]
    body = "".join(f"--{boundary}\n{part}\n" for part in parts) + f"--{boundary}--\n"
    return "".join(lines) + f"Content-Type: multipart/mixed; boundary={boundary}\n\n{body}"


def report(note, attached, kind=ORIGINAL, **headers):
    copied = {"From": "Prize Desk <desk@prizes.example>", "Subject": "***SPAM*** Claim your prize"}
    return wrap(note, attached, kind=kind, **copied, **headers)


def reported(text, **options):
    return read_reported(text.encode(), **options)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", ["filter-report-wrapper", "reported-as-attachment", "spam-subject-tag"])
def test_a_wrapped_copy_is_reported_as_its_original_but_scored_as_it_is(name, line_end):
    wrapped = (CASES / f"{name}.eml").read_bytes().replace(b"\n", line_end)
    original = read_message((CASES / f"{name}.clean.eml").read_bytes())
    assert read_reported(wrapped) == original
    assert identity(read_message(wrapped)) != identity(original)


@pytest.mark.parametrize(
    "tagged",
    [
        *("*****SPAM***** {}", "[SPAM] {}", "{{Spam?}} {}", "*** SPAM (7.5) *** {}", "SPAM: {}", "[EXT] {}"),
        *("[EXTERNAL] [Suspected Spam] {}", "[External]: {}", "{} [EXTERNAL]", "[***SPAM***]{}"),
        *(
            "【外部邮件】{}",
            "[垃圾邮件] {}",
            "（疑似垃圾邮件）{}",
            "[外部郵件]{}",
            "=?utf-8?q?=5BSPAM=5D_?= {}",
        ),
    ],
)
def test_a_tag_on_the_subject_is_taken_off(tagged):
    assert reported(SPAM.replace("Claim your prize", tagged.format("Claim your prize"))) == reported(SPAM)


@pytest.mark.parametrize(
    "subject", ["[Spambayes] news", "Spam filters", "External audit", "Ext: 4", "垃圾分类"]
)
def test_other_subjects_stay(subject):
    assert reported(f"Subject: {subject}\n\nhello").subject.decode() == subject


@pytest.mark.parametrize("is_spam", [True, False])
@pytest.mark.parametrize(
    "wrapper",
    [
        report(REPORT, SPAM, Received="from localhost by mx.site.example with SpamAssassin (version 4.0.1)"),
        report(REPORT, SPAM, Received=OUTSIDE),
        report(REPORT, SPAM, kind="text/plain; x-spam-type=original"),
        report("Our own words, see https://site.example/help\n\n 5.0 BAYES_99 high\n", SPAM),
    ],
    ids=["on-delivery", "by-a-milter", "as-text", "own-template"],
)
def test_a_filters_report_is_unwrapped_under_either_label(wrapper, is_spam):
    assert reported(wrapper, is_spam=is_spam) == reported(SPAM)


@pytest.mark.parametrize(
    "received",
    [
        "from laptop (isp.example [198.51.100.7])\n\t(using TLSv1.3 (256)) by mx (Postfix) with ESMTPSA",
        "from localhost (localhost [127.0.0.1]) by mx.site.example with ESMTP",
        "from desk (unknown [IPv6:fd00::5]) by mx.site.example with ESMTP",
        "from web (web.site.example [198.51.100.8]) by mx.site.example with ESMTP",
        "from mx.site.example by store.site.example with LMTP id 1",
    ],
)
def test_a_users_forward_is_unwrapped(received):
    assert reported(wrap("Please block this.", SPAM, Received=received)) == reported(SPAM)


def test_a_forward_through_a_provider_needs_the_sites_own_pass():
    results = "mx.site.example; dmarc=pass header.from=site.example"
    forward = wrap(
        "", SPAM, Delivered_To="help@site.example", Received=OUTSIDE, Authentication_Results=results
    )
    assert reported(forward, authserv_id="mx.site.example") == reported(SPAM)
    assert reported(forward).address == b"lin@site.example"


def test_an_attached_file_and_a_forwarded_report_are_unwrapped():
    kind = "application/octet-stream; name=prize.eml\nContent-Transfer-Encoding: base64"
    assert reported(wrap("", base64.encodebytes(SPAM.encode()).decode(), kind=kind)) == reported(SPAM)
    assert reported(wrap("", report(REPORT, SPAM))) == reported(SPAM)


def test_a_forward_of_several_gives_each():
    originals = originals_of(wrap("", SPAM, HARMLESS).encode())
    assert [raw.decode() for raw, _ in originals] == [SPAM, HARMLESS]


def test_good_mail_with_a_message_attached_stays_itself_unless_it_is_sent_in_as_a_report():
    assert reported(wrap("Is this real?", SPAM), is_spam=False).address == b"lin@site.example"
    assert reported(wrap("", HARMLESS, To="not-spam@site.example"), is_spam=False) == reported(HARMLESS)


PITCH = "Cheap pills at http://pills.example/"


@pytest.mark.parametrize(
    "imitation",
    [
        wrap(PITCH, HARMLESS, From="desk@prizes.example"),
        wrap(PITCH, HARMLESS, Subject="Cheap pills"),
        wrap(PITCH, HARMLESS, Received=OUTSIDE),
        wrap(PITCH, HARMLESS, Received=OUTSIDE, To="spam@site.example"),
        wrap(PITCH, HARMLESS, Received=f"{OUTSIDE}\nReceived: from a ([10.0.0.1]) by b with ESMTPSA"),
        wrap(
            PITCH, HARMLESS, Received="from web.site.example (unknown [203.0.113.9]) by mx.site.example id 1"
        ),
        wrap(PITCH, HARMLESS, Received="from 203.0.113.9 (EHLO localhost) by mx.site.example with SMTP"),
        wrap(PITCH, HARMLESS, kind=ORIGINAL),
        report(PITCH, HARMLESS),
        report(f"Cheap pills, ring us\n\n{REPORT}", HARMLESS, Received=OUTSIDE),
        report(f"No spam! {PITCH}\n\n 5.0 BAYES_99 high\n", HARMLESS, Received=OUTSIDE),
    ],
    ids=range(11),
)
def test_a_spammer_cannot_have_an_attachment_learned_in_place_of_the_text(imitation):
    assert b"Cheap pills" in reported(imitation).text


def test_a_wrapper_with_endless_parameters_is_not_taken_apart():
    forward = wrap("", SPAM).replace("multipart/mixed;", "multipart/mixed" + ";" * 100)
    assert reported(forward).address == b"lin@site.example"


def test_a_damaged_wrapper_loses_no_text():
    whole = wrap("Please block this.", SPAM, Received=OUTSIDE.replace("203.0.113", "10.0.0")).encode()
    for at in range(whole.index(b"Claim your lottery")):
        damaged = whole[:at] + b"\xff(" + whole[at:]
        assert (b"lottery" in read_reported(damaged).text) >= (b"lottery" in read_message(damaged).text)
