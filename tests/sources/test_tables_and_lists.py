import csv
import gzip
import io
import json
import random

import pytest

from bayesgate.errors import InvalidInputError
from bayesgate.sources.inputs import Inputs
from bayesgate.sources.items import Message, Unreadable
from bayesgate.sources.labels import Labels
from bayesgate.sources.text_files import read_words

ROWS = [(True, "恭喜您中奖了，请点击链接领取"), (False, "明天下午三点开会")]
CLEAN = "label,text\nspam,恭喜您中奖了，请点击链接领取\nham,明天下午三点开会\n"
BODY = CLEAN.partition("\n")[2]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


def rows(path, **options):
    return [
        (row.is_spam, row.raw.removeprefix(b"From: \nSubject: \n\n").decode())
        for row in Inputs(tables=[path], **options).items()
    ]


FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "gbk": CLEAN.encode("gbk"),
    "utf-16-tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "no-header": BODY,
    "no-header-tabs": BODY.replace(",", "\t"),
    "title-and-blank-rows": "Mail of May,\n,\n" + CLEAN + "\n,\n",
    "chinese-names": "标签,内容\n" + BODY.replace("spam", "垃圾邮件").replace("ham", "正常"),
    "typed-loosely": " Category , Message \n" + BODY.replace("spam,", "SPAM , ").replace("ham", "Not Spam"),
    "empty-columns": CLEAN.replace("label,text", "v1,v2").replace("\n", ",,,\n"),
    "numbers": "text,spam\n" + "".join(f"{text},{float(is_spam)}\n" for is_spam, text in ROWS),
    "row-numbers": ",label,text,label_num\n"
    + "".join(f"{n},{row},{n}\n" for n, row in enumerate(BODY.split())),
    "json-lines": "".join(json.dumps({"body": text, "is_spam": spam}) + "\n\n" for spam, text in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_alike_however_it_was_saved(saved, form):
    assert rows(saved(FORMS[form])) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Привет", "utf-8"), ("<meta charset=big5> café", "utf-8"), ("don’t wait for the café", "cp1252")],
)
def test_text_keeps_its_letters(saved, text, encoding):
    assert rows(saved(f"ham,{text}\n".encode(encoding))) == [(False, text)]


def test_gbk_is_found_after_many_rows_of_ascii(saved):
    assert rows(saved(("ham,hello\n" * 5000 + BODY).encode("gbk")))[-2:] == ROWS


def test_a_rarer_encoding_is_asked_for(saved):
    text = "各位同事，明天下午兩點在會議室討論專案進度"
    path = saved(f"ham,{text}".encode("big5"))
    with pytest.raises(InvalidInputError, match="--encoding"):
        rows(path)
    assert rows(path, encoding="big5") == [(False, text)]


@pytest.mark.parametrize("texts", [['"Hi" she said', "win", "bye"], ['"Open', "win", 'close"']])
def test_quotes_in_a_plain_tsv_swallow_no_rows(saved, texts):
    assert rows(saved("".join(f"ham\t{text}\n" for text in texts))) == [(False, text) for text in texts]


@pytest.mark.parametrize("delimiter", ",\t;|")
def test_whatever_the_csv_module_writes_is_read_back(saved, delimiter):
    chance = random.Random(7)
    pieces = ["word", " ", ",", ";", "\t", '"', "\n", "|", "'", "会议"]
    for _ in range(20):
        written = [(chance.random() < 0.5, "a" + "".join(chance.choices(pieces, k=12))) for _ in range(8)]
        table = io.StringIO()
        csv.writer(table, delimiter=delimiter).writerows([("label", "text"), *written])
        assert rows(saved(table.getvalue())) == written


def test_commas_in_an_unquoted_last_column_stay_in_the_text(saved):
    assert rows(saved("label,text\nham,Yes, thanks, Ann\n")) == [(False, "Yes, thanks, Ann")]


def test_subject_sender_and_whole_messages_are_taken(saved):
    lines = [
        {"label": "ham", "From": "ann@example.org", "Subject": "Hi", "text": "there"},
        {"label": "spam", "raw": "Subject: Win\n\nnow"},
        {"label": "spam", "text": None},
    ]
    first, second, third = Inputs(tables=[saved("\n".join(map(json.dumps, lines)))]).items()
    assert (first.is_spam, first.raw) == (False, b"From: ann@example.org\nSubject: Hi\n\nthere")
    assert (type(second), second.raw) == (Message, b"Subject: Win\n\nnow")
    assert type(third) is Unreadable


def test_options_name_other_columns_and_labels(saved):
    path = saved("verdict,words,note\nbad,win now,x\nfine,see you,y\n")
    options = {"columns": {"label": "Verdict", "text": "2"}, "labels": Labels(["bad"], ["fine"])}
    assert rows(path, **options) == [(True, "win now"), (False, "see you")]


def test_turning_one_number_round_does_not_leave_the_other_as_it_was(saved):
    with pytest.raises(InvalidInputError, match="line 3: unknown label '1'"):
        rows(saved("label,text\n0,win\n1,hello\n"), labels=Labels(spam=["0"]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('label,text\nham,"two\nlines"\nmaybe,hello\n', "line 4: unknown label 'maybe'"),
        ("spma,win\nham,hello\nspam,now\n", "line 1: unknown label 'spma'"),
        ("label,text\n-1,hello\n", "line 2: unknown label '-1'"),
        ("label,text\n,hello\n", "line 2: the label is missing"),
        ("label,text,body\nham,a,b\n", "line 1: the text column is ambiguous: 'text', 'body'"),
        ("ham,hello,there\n", "line 1: the text column is ambiguous: column 2, column 3"),
        ("is_ham,text\n1,hello\n0,win\n", "line 1: found no label column"),
        ('label,text\nham,"open\nspam,win\n', "line 2: a quoted cell is not closed"),
        ("text,label\nyes, thanks,ham\n", "line 2: 3 cells, not 2"),
        ('{"label": "ham", "text": "a"}\n{"label": "ham"\n', "line 2: not one whole JSON object"),
        ('{"label": "ham", "text": ["a"]}\n', "line 1: the text must be a string"),
        ('[{"label": "ham", "text": "a"}]', "one JSON array"),
        ("label,text\n", "holds no rows"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_by_line(saved, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        rows(saved(content))


def test_an_index_may_come_from_windows(saved, tmp_path):
    index = saved('\ufeff# May\r\nSPAM\tdata\\1 \r\n\r\nham "../my mail.eml"\r\n')
    listed = [(item.is_spam, item.name) for item in Inputs(indexes=[index]).items()]
    assert listed == [(True, f"{tmp_path}/data/1"), (False, f"{tmp_path}/../my mail.eml")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("spam a\nhma b\n", "line 2: unknown label 'hma'"), ("spam\n", "line 1: expected"), ("", "no messages")],
)
def test_a_bad_index_is_refused_by_line(saved, content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        list(Inputs(indexes=[saved(content)]).items())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_stop_words_are_read_as_people_list_them(saved, encoding):
    listed = "# common\r\nThe, and\r\n\r\n我们、但是，因为 所以 这个 | a comment\r\n"
    assert set(read_words(saved(listed.encode(encoding)))) == {
        "the",
        "and",
        "我们",
        "但是",
        "因为",
        "所以",
        "这个",
    }


@pytest.mark.parametrize("above", ["label,text\n", "v1,v2,,,\n", "spam,first,,,\n"])
def test_text_after_a_closing_quote_is_read_as_spreadsheets_do(saved, above):
    table = above + 'ham,"Hello! How are you?" she said, see you,,\nspam,"two\nlines" more\nspam,win\n'
    assert rows(saved(table))[-3:] == [
        (False, "Hello! How are you? she said, see you"),
        (True, "two\nlines more"),
        (True, "win"),
    ]


def test_a_stray_quote_that_swallows_rows_is_refused(saved):
    with pytest.raises(InvalidInputError, match="line 2: a quoted cell is not closed"):
        rows(saved('label,text\nham,"open\nspam,win\nspam,a "prize" for you\n'))
