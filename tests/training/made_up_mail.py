"""Messages of random words, in which the classes overlap enough for a model to make mistakes."""

import random
from email.utils import formatdate

SPAMMY = "prize winner cash casino pills bonus loan lottery discount bitcoin".split()
HAMMY = "meeting agenda lunch report budget draft schedule review minutes invoice".split()
NEUTRAL = [f"word{first}{second}" for first in "abcdef" for second in "abcdefgh"]
NEW_YEAR_2024 = 1_704_067_200


def text_of(number, is_spam):
    chance = random.Random(2 * number + is_spam)
    own, other = (SPAMMY, HAMMY) if is_spam else (HAMMY, SPAMMY)
    return " ".join(chance.choices(own * 3 + other + NEUTRAL, k=14))


def message(number, is_spam, text=None, headers=""):
    date = formatdate(NEW_YEAR_2024 + 3600 * number)
    return f"{headers}Date: {date}\nSubject: note\n\n{text or text_of(number, is_spam)}\n"


def write_folder(folder, numbers, is_spam):
    folder.mkdir(parents=True)
    for number in numbers:
        (folder / f"{number}.eml").write_text(message(number, is_spam))
    return folder


def write_mbox(path, numbers, is_spam):
    envelope = "From a@example.org Mon Jan  1 00:00:00 2024\n"
    path.write_text("".join(envelope + message(number, is_spam) + "\n" for number in numbers))
    return path
