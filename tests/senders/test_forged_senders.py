"""A From that is ambiguous or disputed meets the block rules, and no allow rule."""

import pytest

ALLOWED, BLOCKED = "From: boss@allowed.example", "From: Shop <News+1@mail.blocked.example>"
SEALED = "Authentication-Results: mx; arc=pass; dmarc=fail header.from={}\nList-Id: <dev.lists.example>\n{}"


@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        (ALLOWED, "allow_rule"),
        (f"{BLOCKED}\n{BLOCKED}", "block_rule"),
        (f"{BLOCKED}\n{ALLOWED}", "block_rule"),
        (f"{ALLOWED}\nFROM :\r\n news@blocked.example", "block_rule"),
        (f"{ALLOWED}, news@blocked.example", "block_rule"),
        (f"{ALLOWED}\nFrom: x@other.example\nTo: news@blocked.example", None),
        # A checker finds no policy for these spellings, and so cannot fail them.
        ("From: boss@\uff41llowed.example", None),
        ("From: boss@allo\u00adwed.example", None),
        ("From: boss@x..allowed.example", None),
        ("From: news@\uff42locked.example", "block_rule"),
        ("From: boss@例子.allowed.example", "allow_rule"),
        (SEALED.format("allowed.example", ALLOWED), None),
        (SEALED.format("blocked.example", BLOCKED), "block_rule"),
        (SEALED.format("author.example", ALLOWED).replace("mx;", "mx.lists.example;"), "allow_rule"),
    ],
)
def test_which_rule_decides(site, headers, reason):
    for effect, sender in (("allow", "allowed.example"), ("block", "blocked.example")):
        site.call("POST", "/admin/rules", effect=effect, sender=sender)
    raw = f"{headers}\nSubject: Hello\n\nFrom: quoted@blocked.example"
    assert site.call("POST", "/score", raw=raw, recipient="ann@site.example").get("reason") == reason


@pytest.mark.parametrize(
    ("sender", "checked", "is_allowed"),
    [
        ("a@bank.example", "bank.example", True),
        ("a@bücher.example", "xn--bcher-kva.example", True),
        # The site's own list has put its address in From, below the result for the author.
        ("Ann via Dev <dev@bank.example>", "author.example", True),
        ('"Lee, Ann via Dev" <dev@bank.example> ', "author.example", True),
        ("=?utf-8?b?5byg5LiJ?= via Dev <dev@bank.example>", "author.example", True),
        # The checker's list of public suffixes is older, or it spells out punycode.
        ("a@shop.bank.in", "bank.in", True),
        ("a@xn--bcher-kva.example", "bücher.example", True),
        ("evil.example, Boss <a@bank.example>", "", False),
        ("<evil.example> <a@bank.example>", "", False),
        ('"Boss <a@bank.example>', "", False),
        ("e@evil.example, Boss <a@bank.example>", "evil.example", False),
        ("a@bank.example(x).evil.example", "bank.example.evil.example", False),
        ("=?utf-8?q?<e@evil.example>?= <a@bank.example>", "evil.example", False),
        ("a@ban\u212a.example", "ban\u212a.example", False),
    ],
)
def test_no_allow_rule_applies_if_the_checker_read_another_from(start_server, sender, checked, is_allowed):
    site = start_server(authserv_id="mx")
    for domain in ("bank.example", "bücher.example", "shop.bank.in"):
        site.call("POST", "/admin/rules", effect="allow", sender=domain)
    raw = f"Authentication-Results: mx; dmarc=none header.from={checked}\nFrom: {sender}\nSubject: Hello\n\n"
    verdict = site.call("POST", "/score", raw=raw, recipient="ann@site.example")
    assert (verdict.get("reason") == "allow_rule") == is_allowed
