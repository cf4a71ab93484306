"""Damage mail at random. For a long run, set FUZZ_ROUNDS; NUMBA_BOUNDSCHECK=1 checks array indexes too."""

import os
import random
from email.message import EmailMessage
from pathlib import Path

from bayesgate.mail import Reading, pack, read_message, unpack
from bayesgate.tokens import Tokenizer, TokenSettings
from bayesgate.tokens.keys import keys_of

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 5000))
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


def damaged(chance):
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


def test_any_bytes_give_a_sound_reading_that_owes_nothing_to_earlier_mail():
    chance, tokenizer = random.Random(1), Tokenizer(TokenSettings())
    for _ in range(ROUNDS):
        raw = damaged(chance)
        reading = read_message(raw)
        assert unpack(pack(reading)) == reading
        assert all(field.decode().encode() == field for field in reading)
        tokens = tokenizer.tokenize(reading)
        assert keys_of(tokens.lines()).tolist() == tokens.keys.tolist()
        read_message(chance.choice(SEEDS))
        assert read_message(raw) == reading


def test_what_the_standard_library_writes_is_read_back():
    chance, words = random.Random(2), "price café 发票 会议 =3D a=b --x From . naïve 100%".split()
    for _ in range(ROUNDS // 20):
        subject, text = (" ".join(chance.choices(words, k=chance.randint(1, most))) for most in (8, 200))
        message = EmailMessage()
        message["Subject"] = subject = subject.replace(" ", "_")
        encoding = chance.choice(("8bit", "base64", "quoted-printable"))
        message.set_content(text, charset=chance.choice(("utf-8", "gb18030")), cte=encoding)
        if chance.random() < 0.5:
            message.add_attachment(chance.randbytes(300), "image", "png", filename="图.png")
        reading = read_message(message.as_bytes())._replace(attachments=b"")
        assert reading == Reading(subject=subject.encode(), text=text.encode())
