"""Damage mail at random, the same way in every run."""

import random
from pathlib import Path

SEEDS = [path.read_bytes() for path in sorted(Path(__file__).with_name("cases").glob("*.eml"))]
SPLINTERS = [
    *b"=? ?= ?B? ?q? = =3 -- ; \" ' boundary= charset= utf-16 gbk filename*0*=".split(),
    *b"< </ > <!-- --> <![ &# &#x110000; &amp { } : @ :// www. <style> <script> <p style=".split(),
    *b"color:# rgb( href= \0 \xff \xe2\x80 \xf0\x9f \x1b$B".split(),
    *"pаy ᴀ 发 http%3A%2F%2F ://xn--a //safelinks.a/ !important @media ~{ +AD".encode().split(),
    *(b" s p a m ", b"<img alt=", b"; delsp=yes", b"\nSUMMARY:", b"\nContent-Type: text/calendar\n"),
    *(b"\n", b"\r", b"\n\n", b"\n ", b"\nContent-Type: message/rfc822\n\n", b"\nContent-Type: text/html\n"),
    *(
        b"\nContent-Type: multipart/alternative; boundary=b\n\n--b\n",
        b"\nContent-Transfer-Encoding: base64\n",
    ),
]


def _damaged(chance):
    raw = bytearray(chance.choice(SEEDS))
    for _ in range(chance.randint(1, 12)):
        start = chance.randint(0, len(raw))
        pieces = (
            chance.choice(SPLINTERS),
            chance.randbytes(3),
            chance.choice(SEEDS)[: chance.randint(0, 400)],
        )
        repeats = chance.choices((0, 1, 40, 3000), (10, 80, 9, 1))[0]
        raw[start : start + chance.choice((0, 0, 0, 1, 1, 20, 20, 500))] = chance.choice(pieces) * repeats
    return bytes(raw)


def damaged_messages(count):
    chance = random.Random(1)
    return (_damaged(chance) for _ in range(count))
