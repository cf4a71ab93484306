"""Readings of format 1 that reach every rule of the tokenizer, and a digest of their tokens."""

import hashlib
import random

_PIECES = [
    *"the The offers offering running don't John's e-mail example.com a_b 100% $5".split(),
    *"! ™ 😀 ＦＲＥＥ 𝐛𝐨𝐥𝐝 ﬁne İ".split(),
    *"cafés cafe\u0301 ze\u200bro привет 代开发票 会 こんにちは 한국어 สวัสดี".split(),
    *"hidden:word subject:x : . - \n".split(" "),
    "x" * 41,
]
_LINKS = [
    *"http://a.example/x //b.c.example HTTPS://user:pw@Shop.B.example:80/?q=@z mailto:x@y.example".split(),
    *"http://a.example#top http:/one abcdefghijk://long.example http://\\ http://例子.中国/".split(),
    "http://" + "sub." * 40,
    *(f"http://host{number}.farm.example" for number in range(40)),
]


def readings():
    """The first eight fields of each."""
    chance = random.Random(0)

    def text(most):
        return " ".join(chance.choices(_PIECES, k=chance.randint(0, most))).encode()

    for _ in range(60):
        yield (
            b"Ann <ann@mail.example> " + text(3).replace(b"\n", b" "),
            text(120),
            text(80),
            "\n".join(chance.sample(_LINKS, chance.randint(0, len(_LINKS)))).encode(),
            chance.choice((b"", b"application/pdf\tBill.2024.PDF\tab12\nimage/png\tlogo\tcd34")),
            b"x-mailer:Mutt 1.4\nlist-id:" + text(300).replace(b"\n", b" ") + b"\nprecedence:bulk",
            chance.choice((b"", b"hidden-text")),
            b"",
        )
    for body in (" ".join(f"{number:x}s" for number in range(6_000)), "㎉ ﷺ " * 4_000 + "last"):
        yield b"", b"Past a cap", body.encode(), b"", b"", b"", b"", b""


def digest(all_tokens):
    listed = [list(zip(tokens.names(), tokens.occurrences.tolist(), strict=True)) for tokens in all_tokens]
    return hashlib.sha256(ascii(listed).encode()).hexdigest()[:16]
