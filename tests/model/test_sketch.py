import random
import re
from zlib import crc32

from bayesgate.tokens.sketch import sketch_of


def plainly(text, size):
    pairs = re.findall("(?=([\u3400-\u9fff]{2}))", text)
    words = re.findall("[0-9A-Za-z\x80-\u1fff\u3040-\u33ff\ua000-\ufeff]+", text)
    hashes = {crc32(each.encode().lower()) for each in pairs + words if len(each.encode()) >= 4}
    return b"".join(each.to_bytes(4) for each in sorted(hashes)[:size])


def test_a_sketch_is_the_lowest_hashes_of_long_words_and_chinese_pairs():
    chance = random.Random(0)
    for length in range(300):
        text = "".join(chance.choices("aaabB7éя한  -\n发票代开，—🙂", k=length))
        assert sketch_of(text.encode(), 8) == plainly(text, 8), text


def test_a_character_that_was_cut_in_two_is_left_out():
    assert sketch_of("发票 word代".encode()[:-1], 8) == plainly("发票 word", 8) != b""
