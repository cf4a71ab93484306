"""A list of senders makes the rules that it means, or none."""

import pytest

from bayesgate.errors import InvalidInputError
from bayesgate.senders.rule_lists import read_rules


@pytest.mark.parametrize(
    "text",
    [
        "ann@a.example\nb.example",
        "\ufeff# partners\r\n\r\n  ANN@a.example  # since May\r\n*@B.example\r\n",
        "ann@a.example, @b.example;",
        "ann@a.example；*.b.example",
        '"Lee, Ann" <ann@a.example>\nb.example.',
        "Shop.example <ann@a.example>\nb.example",
        "mailto:ann@a.example\n.b.example",
        "welcomelist_from ann@a.example *@b.example",
        "ann@a.example\tOK\nb.example OK trusted partner",
        "Name,E-mail Address\nShop.example,ann@a.example\nNobody,\n,b.example",
        "Name,Email\nLee &amp; Co #2,ann@a.example\nShop;s,b.example",
        "Email\nann@a.example\nb.example",
        "Safe senders\nann@a.example\nb.example",
        "白名单\nann@a.example\nb.example",
        "Email,Domain\nAnn <ann@a.example>,A.example\n,b.example",
    ],
)
def test_a_list_is_read_as_people_write_it(text):
    expected = ["allow ann@a.example for everyone", "allow b.example for everyone"]
    assert list(map(str, read_rules(text, "allow", None)[0])) == expected


@pytest.mark.parametrize(
    "text",
    ["block a.example for ann@site.example", "sender;effect;recipient\na.example;Block;ann@site.example"],
)
def test_a_line_may_say_its_own_effect_and_recipient(text):
    assert read_rules(text, None, None)[0] == [("block", "a.example", "ann@site.example")]


@pytest.mark.parametrize(
    "line",
    ["ann@", "192.0.2.7", "a*@b.example", "b.example DUNNO", "b.example REJECT", "allow", "*@*", "word"],
)
def test_a_line_that_is_unclear_is_named(line):
    with pytest.raises(InvalidInputError, match="line 2"):
        read_rules(f"a.example\n{line}", "allow", None)


@pytest.mark.parametrize(
    "text",
    [
        "Sender,Type,User\na.example,Block,ann",
        "Sender,User,Action,Enabled\na.example,ann,Blacklist,True\nb.example,ann,Block,False",
        'Domain;List;Mailbox;Note\na.example;Deny;ann;"two\nlines"',
        "Sender,Type,Action,User,Expires\na.example,Domain,Reject,ann,",
        "发件人，类型，用户，状态\na.example，黑名单，ann，启用\nb.example，黑名单，ann，禁用",
    ],
)
def test_columns_that_change_the_meaning_are_understood(text):
    assert read_rules(text, None, None)[0] == [("block", "a.example", "ann")]
    with pytest.raises(InvalidInputError, match="the list was to allow"):
        read_rules(text, "allow", None)


@pytest.mark.parametrize(
    "row", ["Müller,a@b.example,Block", "拒绝\t王芳\ta@b.example", "a@b.example;Lee Ann;blocked"]
)
def test_a_table_needs_no_headings(row):
    assert read_rules(row, None, None)[0] == [("block", "a@b.example", "")]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Sender,Expires\na.example,2020-01-01", "the column 'Expires'"),
        ("Sender,Type\na.example,Quarantine", "'Quarantine'"),
        ("Sender,Enabled\na.example,maybe", "the column 'Enabled'"),
        ("Sender,Domain\nann@a.example,site.example", "site.example beside an address"),
        ("Blocked addresses\nann@a.example", "the list was to allow"),
        ("a.example,垃圾邮件", "the list was to allow"),
        ("a.example,Quarantine", "'Quarantine'"),
        ("a.example,False", "'False'"),
        ("a.example\tDUNNO", "'DUNNO'"),
        ("Ann,ann@site.example,crook@b.example", "'Ann'"),
        ('Sender,Note\na.example,"open\nb.example,', "quotes"),
        ("one\na.example\n192.0.2.7\nallow link:b.example", "line 1: .*line 3: .*client:.*line 4: "),
    ],
)
def test_all_that_is_unclear_is_refused_by_name(text, named):
    with pytest.raises(InvalidInputError, match=named):
        read_rules(text, "allow", None)
