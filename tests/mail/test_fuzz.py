"""Read damaged mail. For a long run, set FUZZ_ROUNDS."""

import os
import random
import subprocess
import sys
from email.message import EmailMessage

import pytest

from bayesgate.mail import Reading, pack, read_message, unpack, warm_up
from bayesgate.tokens import Tokenizer, TokenSettings
from bayesgate.tokens.keys import keys_of
from tests.mail.damage import SEEDS, damaged_messages

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 2000))


def test_any_bytes_give_a_sound_reading_that_owes_nothing_to_earlier_mail():
    warm_up()
    chance, tokenizer = random.Random(1), Tokenizer(TokenSettings())
    for raw in damaged_messages(ROUNDS):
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
        reading = read_message(message.as_bytes())._replace(attachments=b"", marks=b"")
        assert reading == Reading(subject=subject.encode(), text=text.encode())


@pytest.mark.slow
def test_no_index_leaves_its_array(request):
    """The run above, for longer and with bounds checks, for which the kernels are compiled again."""
    variables = os.environ | {"NUMBA_BOUNDSCHECK": "1", "FUZZ_ROUNDS": str(5 * ROUNDS)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-m", "not slow"]
    done = subprocess.run(command, cwd=request.config.rootpath, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
