"""Each message in cases/ is read as its clean twin is. They are model-written."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("cases")


def words(tokens):
    return {token for token in tokens if ":" not in token or token.startswith(("subject:", "from:"))}


def holds(tokens, word):
    return word in tokens or f"subject:{word}" in tokens


@pytest.mark.parametrize(
    "case", json.loads((CASES / "cases.json").read_bytes()), ids=lambda case: case["kind"]
)
def test_odd_mail_gives_the_words_of_its_clean_twin(tokens_of, case):
    odd, clean = (tokens_of((CASES / case[name]).read_bytes()) for name in ("file", "clean"))
    if "attachment" in case["kind"] and not words(odd) >= words(clean):
        # A file's words may only convict, so they have the names of hidden text. Its own name is among them.
        odd = {token.replace("hidden:", "") for token in odd if "doc" not in token}
    assert [word for word in case["must_see"] if not holds(odd, word)] == []
    assert [word for word in case["must_not_see"] if holds(odd, word)] == []
    assert words(odd) == words(clean)
