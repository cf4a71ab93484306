"""Which tokens a reading has."""

import pytest

from bayesgate.mail import Reading, pack, read_message
from bayesgate.tokens import TOKENIZER_VERSION, Tokenizer, TokenSettings
from bayesgate.tokens.keys import KIND_BITS, ORIGIN, keys_of
from tests.model import golden
from tests.model.made_up import tokenize

OPTIONS = [{}, {"stemming": True}, {"body_only": True, "word_pairs": False, "stop_words": ("the",)}]
# Never edit a version's digests: stored lessons are subtracted by these tokens. Those of version 1 for
# readings of format 1 were taken from bayesgate 0.1.0. A change needs a new version, with digests of its own.
DIGESTS = {1: ["0b99d3cf313eb193", "97109fa5bae129bb", "a7d5a5c44ff95e39"]}
WITH_NEW_FIELDS = {1: ["8a6de45c97998929", "d024ca9c6d2d837c", "b5572b41e3c406ee"]}


def with_new_fields(fields):
    return Reading(
        *fields,
        hidden=fields[1] + fields[2][-30_000:],
        origin=b"auth:spf=pass A.b\nmime:x",
        route=b"received",
    )


@pytest.mark.parametrize("number", range(len(OPTIONS)))
def test_the_tokens_change_only_with_the_version(number):
    tokenizer = Tokenizer(TokenSettings(**OPTIONS[number]))
    for digests, reading_of in (
        (DIGESTS, lambda fields: Reading(*fields)),
        (WITH_NEW_FIELDS, with_new_fields),
    ):
        all_tokens = [tokenizer.tokenize(reading_of(fields)) for fields in golden.readings()]
        assert golden.digest(all_tokens) == digests[TOKENIZER_VERSION][number]
        for tokens in all_tokens:  # a table is loaded by hashing its names
            assert keys_of(tokens.lines()).tolist() == tokens.keys.tolist()


@pytest.mark.parametrize("options", [*OPTIONS, {"jieba": True}])
def test_a_batch_has_the_tokens_of_each_of_its_messages(options):
    tokenizer, readings = Tokenizer(TokenSettings(**options)), list(map(with_new_fields, golden.readings()))
    readings += [
        Reading(),
        *[Reading(text="ﷺ ".encode() * 4_000)] * 20,
    ]  # these outgrow the first guess of room
    batch = tokenizer.tokenize_all(list(map(pack, readings)))
    assert golden.digest(batch) == golden.digest(map(tokenizer.tokenize, readings))
    assert keys_of(batch.tokens.lines()).tolist() == batch.tokens.keys.tolist()
    assert list(tokenizer.tokenize_all([])) == []


def test_origin_values_stand_as_they_are_and_hidden_words_are_named_so():
    reading = Reading(text=b"Free", origin=b"header:Message-Id a=b/c\nauth:x", hidden=b"free Gift: now")
    assert tokenize(reading).names() == [
        "free",
        "header:Message-Id",
        "header:a=b/c",
        "auth:x",
        "hidden:gift",
        "hidden:free hidden:gift",
        "hidden:now",
        "hidden:gift hidden:now",
    ]


def test_all_that_the_reader_says_of_the_origin_is_weighed_as_such():
    raw = (
        b"Received: from out.shop.example (out.shop.example [192.0.2.1]) by mx.example\n"
        b"From: Shop <news@shop.example>\nSender: x@y.example\nReply-To: z@z.example\n"
        b"List-Unsubscribe: <https://shop.example/u>\nMessage-ID: <1@shop.example>\n\nhttps://shop.example/a"
    )
    kinds = tokenize(Reading(origin=read_message(raw).origin)).keys & KIND_BITS
    assert len(kinds) > 10 and set(kinds.tolist()) == {ORIGIN}


def test_the_caps_on_tokens():
    words = [b"w%d" % number for number in range(9_000)]
    names = tokenize(Reading(text=b" ".join(words))).names()
    assert (len(names), names[-1]) == (8_192, "w4096")
    origin, hidden = b"a:" + b" ".join(words), " ".join(map(chr, range(0x4E00, 0x5E00))).encode()
    short = b" ".join(b"%x" % number for number in range(4_096))
    assert len(tokenize(Reading(origin=origin))) == 256
    assert len(tokenize(Reading(hidden=short))) == 4_096
    assert {"hidden:一", "hidden:巿"} < set(tokenize(Reading(hidden=hidden)).names())


@pytest.mark.parametrize(("gaps", "is_read"), [(65_400, True), (65_536, False)])
def test_the_cap_on_characters(gaps, is_read):
    reading = Reading(text=b"first" + b" " * gaps + b"last")
    assert ("last" in tokenize(reading).names()) == is_read
    assert "last" in tokenize(reading._replace(route=b"received")).names()
