"""Charsets that browsers refuse, text in two charsets, and invitations."""

import pytest

from bayesgate.mail import identity, read_message
from tests.mail.writing import CHINESE, ENGLISH, TRADITIONAL, mail, multipart, part, words


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        (CHINESE, "utf-7", "UTF-7"),
        ("£5 café", "utf-7", "unicode-1-1-utf-7"),
        (CHINESE, "hz", "HZ-GB-2312"),
        (CHINESE, "hz", "gb2312"),
        ("賞金の振込 ABC ｶﾅ", "iso2022_jp_ext", "iso-2022-jp"),
        ("賞金の振込", "iso2022_jp", "us-ascii"),
        ("당첨을 축하합니다", "iso2022_kr", "iso-2022-kr"),
        ("a+b ~{c~}", "ascii", "us-ascii"),
    ],
)
def test_seven_bit_charsets_are_read(text, codec, label):
    reading = read_message(mail(text.encode(codec), f"Content-Type: text/plain; charset={label}"))
    assert reading.text.decode() == text


@pytest.mark.parametrize("body", ["You’ve won! It’s free", "Café gagné", CHINESE, CHINESE * 30])
@pytest.mark.parametrize(
    ("footer", "codec"), [("© Société Générale à côté", "cp1252"), (CHINESE, "gbk"), (TRADITIONAL, "big5")]
)
def test_a_footer_in_another_charset_spoils_neither_text(body, footer, codec):
    raw = mail(f"{body}\n-- \n".encode() + footer.encode(codec), "Content-Type: text/plain; charset=utf-8")
    assert words(raw) == f"{body} -- {footer}"


@pytest.mark.parametrize("odd", [b"", b"\x80", b"\x81\x30\x84\x36", b"\xb7\n", b"\xff"])
def test_the_compiled_conversion_of_gbk_agrees_with_the_library(odd):
    for lead in range(0x81, 0xFF):
        pairs = b"".join(bytes([lead, trail]) for trail in range(0x40, 0xFF) if trail != 0x7F)
        body = CHINESE.encode("gbk") * 6 + odd + pairs
        # Only the first label is one that the kernel knows.
        known, other = (
            mail(body, f"Content-Type: text/plain; charset={label}") for label in ("gbk", "x-gbk")
        )
        assert read_message(known) == read_message(other)


@pytest.mark.parametrize("label", ["iso-8859-1", "US-ASCII", "windows-1252"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\xf6l "])
def test_the_compiled_conversion_of_western_text_agrees_with_the_library(label, start):
    body = start + b" ".join(b"a%cz" % byte for byte in range(0x80, 0x100))
    known, other = (mail(body, f"Content-Type: text/plain; charset={each}") for each in (label, "cp1252"))
    assert read_message(known) == read_message(other)


@pytest.mark.parametrize("text", [ENGLISH, f"\n {ENGLISH}", CHINESE, "Выигрыш"])
@pytest.mark.parametrize(
    ("label", "codec"), [("UTF-16BE", "utf-16-be"), ("unicodeFFFE", "utf-16-be"), ("utf-16", "utf-16-le")]
)
def test_utf_16_needs_no_byte_order_mark(text, label, codec):
    for kind, body in (("plain", text), ("html", f"<p>{text}")):
        assert words(mail(body.encode(codec), f"Content-Type: text/{kind}; charset={label}")) == text.strip()


def test_utf_16_is_read_in_a_part_and_after_a_carriage_return():
    head = b"--b\r\nContent-Type: text/plain; charset=UTF-16BE\r\n\r\n"
    body = head + f"{ENGLISH} ".encode("utf-16-be") + b"\r\n--b--\r\n"
    assert words(mail(body, "Content-Type: multipart/mixed; boundary=b")).startswith(ENGLISH)


def test_ascii_that_is_labelled_utf_16_is_read_as_it_is():
    assert words(mail(f"\n{ENGLISH}", "Content-Type: text/plain; charset=UTF-16BE")) == ENGLISH


def test_a_subject_in_raw_iso_2022_is_read():
    assert read_message(mail("hi", subject="賞金".encode("iso2022_jp"))).subject.decode() == "賞金"


def test_a_character_cut_by_a_line_end_costs_only_itself():
    data = CHINESE.encode()
    assert words(mail(data[:31] + b"\n" + data[31:])) == CHINESE[:10] + CHINESE[11:]


INVITATION = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:1@example.com
SUMMARY;LANGUAGE="en:GB":Claim your pr
 ize
DESCRIPTION:before\\nFriday\\, 发票 https://prizes.example.net/
LOCATION;broken
BEGIN:VALARM
DESCRIPTION:Reminder
END:VALARM
END:VEVENT
"""


@pytest.mark.parametrize(
    "raw",
    [
        mail(INVITATION, "Content-Type: text/calendar"),
        mail(INVITATION.encode("gbk"), "Content-Type: text/calendar; charset=gb2312"),
        mail(INVITATION.encode().replace(b"\x8f", b"\r\n \x8f"), "Content-Type: text/calendar"),
        multipart(part(INVITATION, "text/calendar"), part(INVITATION, "application/ics")),
    ],
)
def test_an_invitation_gives_what_a_mail_client_shows_of_it(raw):
    assert words(raw) == f"{ENGLISH}, 发票"
    assert read_message(raw).links.split() == [b"https://prizes.example.net/"]


def test_an_invitation_follows_the_body_and_stays_an_attachment():
    one, other = (
        read_message(multipart(part("Hello"), part(text, "text/calendar"), subtype="alternative"))
        for text in (INVITATION, INVITATION.replace("Friday", "Monday"))
    )
    assert one.text.split()[:2] == [b"Hello", b"Claim"]
    assert identity(one) != identity(other)


def test_no_number_of_parts_crowds_out_an_invitation():
    assert ENGLISH in words(multipart(*[part("a")] * 300, part(INVITATION, "text/calendar")))


def test_no_number_of_reminders_crowds_out_the_text_of_an_invitation():
    padded = INVITATION.replace("UID", "BEGIN:VALARM\nEND:VALARM\n" * 99 + "UID")
    assert ENGLISH in words(mail(padded, "Content-Type: text/calendar"))


def test_escaped_padding_hides_neither_a_subject_nor_the_name_of_a_file():
    assert read_message(mail("", subject=b"=?utf-8?q?%sprize?=" % (b"=20" * 400))).subject == b"prize"
    named = part("MZ", f"application/x; name*=utf-8''{'%20' * 400}prize.exe")
    assert b"\tprize.exe\t" in read_message(multipart(named)).attachments
