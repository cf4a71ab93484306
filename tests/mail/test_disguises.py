"""Disguised words get their plain form, in every place where people read them. Honest text is left alone."""

import pytest

from bayesgate.mail import read_message, read_text
from tests.mail.writing import html, mail, words
from tests.model.made_up import tokenize

DISGUISED = {
    "Yоur РаyРаl ассоunt": "Your PayPal account",
    "Frее bοnus, just рау": "Free bonus, just pay",
    "ΙNVOΙCE ΒΑNΚ": "INVOICE BANK",
    "paymεnт мarкeт": "payment market",
    "Pаypal привет добрый день": "Paypal привет добрый день",
    "ꜰʀᴇᴇ ɢɪғᴛ, ǫᴜɪᴄᴋ ʙᴏɴᴜs ɪɴ ʜᴇʀᴇ": "free gift, quick bonus in here",
    "🅵🆁🅴🅴 gift": "free gift",
    "cheap V I A G R A today": "cheap VIAGRA today",
    "c l i c k  t o  w i n": "click to win",
    "F  R  E  E    M  O  N  E  Y!": "FREE MONEY!",
    "B U Y  N O W": "BUY NOW",
    "v.i.a.g.r.a and c-i-a-l-i-s": "viagra and cialis",
    "it's p_r_i_z_e time": "it's prize time",
    "p\xa0r\xa0i\xa0z\xa0e": "prize",
    "ｐ ｒ ｉ ｚ ｅ": "ｐｒｉｚｅ",
    "ᴘ ʀ ɪ ᴢ ᴇ  ᴡ ɪ ɴ s": "prize wins",
    "代 开 发 票，价　格　优　惠": "代开发票，价格优惠",
    "姓  名：张三": "姓名：张三",
}
HONEST = [
    "Привет! Сегодня у нас в офисе сбор, а завтра нет.",
    "Наш Cовет просит вас прислать отчёт по iPhone",
    "The Russian word сор means litter, and рука means hand",
    "Καλημέρα, το email σου και ο λογαριασμός είναι εντάξει",
    "TNFα and NF-κB at 5 μm, 10 kΩ",
    "Işık açık, naïve café, Việt Nam",
    "A B C D E F G H",
    "grades: B A C A D, sizes S M L X",
    "M T W T F S S",
    "Y N Y Y N",
    "R G B A",
    "J. R. R. Tolkien, R.S.V.P. A.S.A.P. in the U.S.A.",
    "let x y z w be a b c",
    "am I a fan",
    "张三 李四 王五 和 赵六",
    "会议 时间 是 明天",
    "이 번 주 한국어 문장",
]


@pytest.mark.parametrize(("odd", "plain"), DISGUISED.items())
def test_a_disguise_is_undone_wherever_it_stands(odd, plain):
    reading = read_text(odd, subject=odd, sender=f"{odd} <a@example.com>")
    assert reading.text.decode() == reading.subject.decode() == plain
    assert reading.sender.decode() == f"{plain} <a@example.com>"
    assert read_message(html(f"<p hidden>{odd}")).hidden.decode() == plain


@pytest.mark.parametrize("text", HONEST)
def test_honest_text_stays_as_it_is(text):
    reading = read_text(text, subject=text)
    assert (reading.text.decode(), reading.subject.decode(), reading.marks) == (text, text, b"")


@pytest.mark.parametrize(
    ("odd", "mark"), [("Pаypal", b"look-alike-letters"), ("p r i z e", b"spaced-letters")]
)
def test_a_disguise_is_evidence_itself(odd, mark):
    assert read_text(odd).marks == mark


@pytest.mark.parametrize("sender", ["Bаnk <info@bаnk.example>", "Bаnk info@bаnk.example"])
def test_an_address_never_becomes_the_one_that_it_imitates(sender):
    assert read_text("", sender=sender).sender.decode() == sender.replace("Bаnk", "Bank")


def test_spaced_letters_are_found_at_any_place_in_a_text():
    for shift in range(70):
        assert words(mail("x" * shift + "!! s p a m")).endswith("spam")


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (mail("代开发\r\n票，价格优 \r\n 惠"), "代开发票，价格优惠"),
        (mail("当選おめで\nとう"), "当選おめでとう"),
        (html("代开发<br>\n票，价格优\n惠"), "代开发票，价格优惠"),
        (mail("第一段\n\n第二段\n　　第三段"), "第一段 第二段 第三段"),
        (mail("男\t女\tp\tr\ti\tz\te"), "男 女 p r i z e"),
        (html("第一段<br><br>第二段<p>第三段"), "第一段 第二段 第三段"),
        (html("<table><tr><td>男<td>女<td>p<td>r<td>i<td>z<td>e</table>"), "男 女 p r i z e"),
        (
            mail("lot \ntery  \n> pri \n> ze\n-- \nAl", "Content-Type: text/plain; format=flowed; DelSp=Yes"),
            "lottery prize -- Al",
        ),
        (mail("lot \ntery", "Content-Type: text/plain; format=flowed"), "lot tery"),
        (mail(b"\xe5\x8f \r\n\x91\xe7\xa5\xa8", "Content-Type: text/plain; delsp=yes"), "发票"),
    ],
)
def test_the_end_of_a_line_does_not_cut_a_word(raw, expected):
    assert words(raw) == expected


def test_chinese_parted_by_signs_gives_whole_words_and_keeps_its_identity():
    parted, plain = (read_message(mail(text)) for text in ("代*开/发**票，男、女", "代开发票，男、女"))
    assert set(tokenize(parted).names()) == {"mark:parted-characters", *tokenize(plain).names()}
    assert parted.text.decode() == "代*开/发**票，男、女"
