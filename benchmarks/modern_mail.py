"""Make mail of today's shape for speed benchmarks: 40 to 100 KB of HTML tables under long headers.

The words are drawn at random, so these messages say nothing about accuracy.
"""

import argparse
import base64
import binascii
import random
import textwrap
from collections.abc import Iterator
from email.utils import formatdate
from pathlib import Path
from typing import Final

from benchmarks.corpora import Mail, write_index

COMMON: Final = """the of and to in you your for is on with our this that we are at from by new more now all
can will have about here today week time get see just one out up how what when which their there people
first best make help find home work year café don’t we’re"""
HAM: Final = """order shipped receipt meeting agenda project update team schedule report release notes
community event ticket library course review comment thread delivery statement booking itinerary"""
SPAM: Final = """winner prize claim urgent verify suspended bonus casino crypto loan cheap pills exclusive
limited offer guaranteed refund wallet jackpot reward discount miracle expires congratulations"""
SYLLABLES: Final = "ba con de er fi gra in lo ment na or pre qui re sta tion un ver wo ly"
FONTS: Final = (
    "Helvetica,Arial,sans-serif",
    "'Segoe UI',Roboto,sans-serif",
    "Georgia,'Times New Roman',serif",
)
TABLE: Final = '<table role="presentation" width="100%" border="0" cellpadding="0" cellspacing="0"'
MIN_HTML, MAX_HTML = 34_000, 82_000  # before encoding, headers and the plain part
FIRST_ARRIVAL: Final = 1_750_000_000


class Writer:
    """Writes one message."""

    def __init__(self, chance: random.Random, is_spam: bool) -> None:
        self.chance = chance
        self.vocabulary = COMMON.split() * 2 + (SPAM if is_spam else HAM).split()
        self.vocabulary += [self.rare_word() for _ in range(80)]
        self.host = f"{self.rare_word()}.example"
        self.font = chance.choice(FONTS)
        self.plain: list[str] = []

    def rare_word(self) -> str:
        return "".join(self.chance.choices(SYLLABLES.split(), k=self.chance.randint(2, 4)))

    def words(self, least: int, most: int) -> str:
        return " ".join(self.chance.choices(self.vocabulary, k=self.chance.randint(least, most))).capitalize()

    def noise(self, size: int) -> str:
        return base64.urlsafe_b64encode(self.chance.randbytes(size)).decode().rstrip("=")

    def link(self) -> str:
        tracker = self.noise(self.chance.randint(60, 240))
        return f"https://click.{self.host}/ls/click?upn={tracker}&amp;utm_source=email"

    def type_style(self, size: int, colour: str) -> str:
        return (
            f"font-family:{self.font};font-size:{size}px;line-height:{size + 8}px;color:{colour};"
            f"margin:0;padding:{self.chance.randint(0, 24)}px 24px;text-align:left;"
            "mso-line-height-rule:exactly"
        )

    def paragraph(self) -> str:
        heading, text = self.words(3, 7), self.words(15, 60)
        self.plain += [heading, textwrap.fill(text)]
        return (
            f'<h2 class="title" style="{self.type_style(22, "#111111")}">{heading}</h2>\n'
            f'<p class="copy" style="{self.type_style(15, "#444444")}">{text}&nbsp;&mdash; '
            f'<a href="{self.link()}" style="color:#0a66c2;text-decoration:underline">'
            f"{self.words(1, 3)}</a></p>"
        )

    def button(self) -> str:
        label, link = self.words(2, 3), self.link()
        self.plain.append(f"{label}: {link}")
        return (
            f'{TABLE}><tr><td align="center" bgcolor="#0a66c2" style="border-radius:4px">\n'
            f'<a href="{link}" target="_blank" style="display:inline-block;{self.type_style(16, "#ffffff")}">'
            f"{label}</a></td></tr></table>"
        )

    def picture(self) -> str:
        return (
            f'<a href="{self.link()}"><img src="https://cdn.{self.host}/{self.noise(18)}.png" width="600" '
            f'alt="{self.words(2, 4)}" '
            'style="display:block;border:0;height:auto;width:100%;outline:none"></a>'
        )

    def spacer(self) -> str:
        return (
            f'<div style="height:{self.chance.randint(8, 40)}px;line-height:1px;font-size:1px">&nbsp;</div>'
        )

    def row(self) -> str:
        content = self.chance.choice(
            [self.paragraph, self.paragraph, self.button, self.picture, self.spacer]
        )()
        return (
            "      <tr>\n"
            '        <td class="column" valign="top" style="padding:0;background-color:#ffffff">\n'
            f"          <!--[if mso]>{TABLE}><tr><td><![endif]-->\n"
            f'          {TABLE} style="border-collapse:collapse;mso-table-lspace:0pt;mso-table-rspace:0pt">\n'
            f'            <tr>\n              <td align="left">{content}</td>\n            </tr>\n'
            "          </table>\n          <!--[if mso]></td></tr></table><![endif]-->\n"
            "        </td>\n      </tr>\n"
        )

    def html(self) -> str:
        rules = "".join(
            f".{self.rare_word()} {{ {self.type_style(14, '#333333')} }}\n"
            for _ in range(self.chance.randint(5, 25))
        )
        page = (
            f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            f"<title>{self.words(2, 5)}</title>\n"
            f"<style>{rules}@media (max-width:600px) {{ .column {{ display:block !important }} }}</style>\n"
            '</head><body style="margin:0;background-color:#f4f4f4">\n'
            f'<div style="display:none;max-height:0">{self.words(6, 12)}{"&zwnj;&nbsp;" * 90}</div>\n'
            f"{TABLE}>\n"
        )
        size = self.chance.randint(MIN_HTML, MAX_HTML)
        while len(page) < size:
            page += self.row()
        return f'{page}</table><img src="{self.link()}" width="1" height="1"></body></html>\n'

    def signature(self, name: str) -> str:
        folded = "\n\t".join(self.noise(54) for _ in range(5))
        return (
            f"{name}: v=1; a=rsa-sha256; c=relaxed/relaxed; d={self.host}; s=s1;\n"
            f"\th=from:to:subject:date:message-id:list-unsubscribe; bh={self.noise(32)};\n\tb={folded}"
        )

    def headers(self, arrival: int) -> list[str]:
        hops = [
            f"Received: from out{hop}.{self.host} "
            f"(out{hop}.{self.host} [192.0.2.{self.chance.randint(1, 254)}])\n"
            f"\tby mx.example.org with ESMTPS id {self.noise(9)};\n\t{formatdate(arrival - hop)}"
            for hop in range(self.chance.randint(2, 5))
        ]
        signed = ("ARC-Seal", "ARC-Message-Signature", "DKIM-Signature", "DKIM-Signature")
        return [
            *hops,
            *map(self.signature, signed),
            "Authentication-Results: mx.example.org;\n"
            f"\tdkim=pass header.d={self.host};\n\tspf=pass; dmarc=pass",
            *(f"X-{self.rare_word()}: {self.noise(150)}" for _ in range(self.chance.randint(3, 9))),
            f"From: {self.rare_word().title()} <news@{self.host}>",
            f"Reply-To: help@{self.host}",
            "To: reader@example.org",
            f"Subject: =?utf-8?B?{base64.b64encode(self.words(4, 8).encode()).decode()}?=",
            f"Date: {formatdate(arrival)}",
            f"Message-ID: <{self.noise(16)}@{self.host}>",
            f"List-Unsubscribe: <{self.link()}>",
            "MIME-Version: 1.0",
        ]

    def message(self, arrival: int) -> bytes:
        boundary = f"----=_Part_{self.noise(12)}"
        html = self.html()
        lines = [*self.headers(arrival), f'Content-Type: multipart/alternative;\n\tboundary="{boundary}"', ""]
        for subtype, text in (("plain", "\n\n".join(self.plain)), ("html", html)):
            lines += [f"--{boundary}", f"Content-Type: text/{subtype}; charset=utf-8"]
            lines += [
                "Content-Transfer-Encoding: quoted-printable",
                "",
                binascii.b2a_qp(text.encode()).decode(),
            ]
        return "\n".join([*lines, f"--{boundary}--", ""]).replace("\n", "\r\n").encode()


def modern_messages(count: int, seed: int) -> Iterator[Mail]:
    """The same seed gives the same messages."""
    chance = random.Random(seed)
    for number in range(count):
        is_spam = chance.random() < 0.4
        yield Mail(Writer(chance, is_spam).message(FIRST_ARRIVAL + 60 * number), is_spam)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, beside the other corpora")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True)
    write_index(list(modern_messages(1_000, seed=0)), folder)
