"""Tables of this format, of the one before, and of later ones. bayesgate 0.1.0 wrote format_1.json."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from bayesgate.errors import BadTableError
from bayesgate.mail import READER_VERSION
from bayesgate.model import dump_table, load_table, read_head
from bayesgate.model.inspection import same
from tests.model.made_up import ORIGINS, evidence, mail, prose, tokenize, trained

FORMAT_1 = Path(__file__).with_name("format_1.json")
PROBES = [mail(is_spam, seed, text=prose(is_spam, seed, 12)) for seed in (0, 6) for is_spam in (True, False)]


def loaded(content):
    return load_table(io.BytesIO(content), "under test")


def test_a_table_of_format_1_keeps_its_checksum_and_its_scores():
    table = loaded(FORMAT_1.read_bytes())
    assert table.checksum == json.loads(FORMAT_1.read_bytes())["checksum"]
    assert [evidence(table.model, probe) for probe in PROBES] == pytest.approx(table.state["after"], rel=0.02)


def test_a_lesson_of_format_1_is_unlearned_exactly_also_after_the_table_was_saved_again():
    old = loaded(FORMAT_1.read_bytes())
    model = loaded(b"".join(dump_table(old.model, {}))).model
    assert same(model, old.model) and model.can_unlearn(old.state["lesson"])
    model.unlearn(tokenize(PROBES[2]), True, old.state["lesson"])
    assert model.messages == pytest.approx((5.4, 5.4))
    trained_on = (
        mail(is_spam, seed, text=prose(is_spam, seed, 12)) for seed in range(6) for is_spam in (True, False)
    )
    assert model.size == len({name for reading in trained_on for name in tokenize(reading).names()})
    assert [evidence(model, probe) for probe in PROBES] == pytest.approx(old.state["before"], rel=0.02)


def test_an_upgraded_table_learns_the_new_evidence():
    model = loaded(FORMAT_1.read_bytes()).model
    for is_spam in (True, False):
        model.learn(tokenize(mail(is_spam, 9, origin=ORIGINS[is_spam])), is_spam)
    assert evidence(model, PROBES[0]._replace(origin=ORIGINS[True])) > evidence(model, PROBES[0])


def test_a_table_says_which_rules_made_it():
    model = trained(3, ORIGINS.get)
    content = b"".join(dump_table(model, {}))
    assert same(loaded(content).model, model)
    head = read_head(io.BytesIO(content), "new")
    assert (head.format, dict(head.versions)) == (3, {"reader": READER_VERSION, "tokenizer": 1, "scheme": 2})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 4}, "its format, 4, is newer"),
        ({"format": 0}, "format number is not valid"),
        ({"format": 2}, "does not say which versions"),
        (
            {"format": 2, "versions": {"reader": 1, "tokenizer": 9, "scheme": 1}},
            "its tokenizer, version 9, is newer",
        ),
        (
            {"format": 2, "versions": {"reader": 1, "tokenizer": 1, "scheme": 9}},
            "its scheme, version 9, is newer",
        ),
        ({"totals": {"scale": 0}}, "totals.scale"),
        ({"totals": {}}, "checksum does not match"),
        ({"blocks": None}, "no list of blocks"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_with_the_cause(change, cause):
    with pytest.raises(BadTableError, match=f"the table under test cannot be used: .*{cause}"):
        loaded(json.dumps(json.loads(FORMAT_1.read_bytes()) | change).encode())


def test_settings_and_heads_need_no_compiler():
    program = (
        "import sys; from bayesgate.model import ModelSettings, read_head; ModelSettings.for_scheme('tfidf');"
        "print(read_head(open(sys.argv[1], 'rb'), '').versions.scheme, 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, FORMAT_1], text=True) == "1 False\n"
