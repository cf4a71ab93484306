"""What Authentication-Results headers say of From, with the site's id named and without."""

import pytest

from tests.mail.test_origin import MESSAGE, SITE, evidence, read
from tests.model.made_up import tokenize


@pytest.mark.parametrize(
    ("results", "named", "unnamed"),
    [
        (f"{SITE}; dmarc=pass (p=reject) header.from=mail.shop.co.uk", "pass", ""),
        (f"{SITE.upper()} 1;\n\tdkim=pass (2048-bit key; unprotected) header.d=shop.co.uk", "pass", ""),
        (f'"{SITE}"; spf = pass smtp.mailfrom=b-lin=x@bounce.shop.co.uk', "pass", ""),
        (f"{SITE}; spf=fail smtp.mailfrom=shop.co.uk; dkim=pass header.i=@shop.co.uk", "pass", ""),
        (f"{SITE}; dkim=pass header.d=other.co.uk; spf=pass smtp.mailfrom=other.co.uk", "", ""),
        (f"{SITE}; dmarc=pass header.from=other.example", "", ""),
        (f"{SITE}; dkim=fail header.d=shop.co.uk; spf=softfail smtp.mailfrom=shop.co.uk", "", ""),
        (f"{SITE}; dkim=pass header.d=other.example; dmarc=fail header.from=shop.co.uk", "fail", "fail"),
        (f"{SITE}; spf=fail smtp.mailfrom=news@shop.co.uk", "fail", "fail"),
        ("mx.bad.example; dmarc=pass header.from=shop.co.uk", "", ""),
        (f"{SITE}.bad.example; dmarc=pass header.from=shop.co.uk", "", ""),
        (f'{SITE}; spf=none smtp.mailfrom="; dkim=pass header.d=shop.co.uk "@bad.example', "", ""),
        (f"{SITE}; spf=none (; dkim=pass header.d=shop.co.uk ) smtp.mailfrom=bad.example", "", ""),
        (
            f"{SITE}; dmarc=fail\nAuthentication-Results: {SITE}; dkim=pass header.d=shop.co.uk",
            "fail",
            "fail",
        ),
    ],
)
def test_only_the_sites_own_header_can_vouch_for_from(results, named, unnamed):
    message = f"Authentication-Results: {results}\n{MESSAGE}"
    assert read(message, f"mx2.site.example, {SITE}").authentication.decode() == named
    assert read(message).authentication.decode() == unnamed


def rspamd(envelope, spf="none"):
    """As rspamd 3.4 writes it: the envelope sender is quoted, but not escaped for the comment."""
    return f"{SITE};\n\tspf={spf} ({SITE}: domain of {envelope} is odd) smtp.mailfrom={envelope}"


PASSES, FAILS = (f"dmarc={outcome} (p=reject) header.from=shop.co.uk" for outcome in ("pass", "fail"))
SIGNED, UNSENT = "dkim=pass header.d=shop.co.uk", "spf=fail smtp.mailfrom=shop.co.uk"
MICROSOFT = (
    "spf={0} (sender IP is 192.0.2.1)\n smtp.mailfrom=shop.co.uk; dkim=none (message not signed)\n"
    " header.d=none;dmarc={0} action=none header.from=shop.co.uk;compauth={0} reason=001"
)
# The headers from the top down, and the result with the site's id named and without.
AS_SERVERS_WRITE = {
    "bracket in a quoted sender": ([rspamd('"a(b"@other.example') + f"; {FAILS}"], "fail", "fail"),
    "bracket in a sender quoted whole": ([rspamd('"a(b@other.example"') + f"; {FAILS}"], "fail", "fail"),
    "bracket in an unquoted sender": ([rspamd("a(b@other.example") + f"; {FAILS}"], "fail", "fail"),
    "quote left open": ([rspamd('a"b@other.example') + f' "; {FAILS}'], "fail", "fail"),
    "bracket before an SPF failure": ([rspamd('"a(b"@shop.co.uk', "fail")], "fail", "fail"),
    "bracket before a pass": ([rspamd('"a(b"@other.example') + f"; {PASSES}"], "pass", ""),
    "pass inside a sender": ([rspamd(f'"a); {SIGNED} (b"@other.example')], "", ""),
    "forwarded": ([f"{SITE}; {UNSENT}; {SIGNED}; {PASSES}"], "pass", ""),
    "forwarded, a header each": ([f"{SITE}; {each}" for each in (PASSES, UNSENT, SIGNED)], "pass", ""),
    "another From failed": ([f"{SITE}; dmarc=fail header.from=author.example"], "", ""),
    "another From failed earlier": ([f"{SITE}; {PASSES}", "x; dmarc=fail header.from=a.example"], "pass", ""),
    "sealed, but by no list": ([f"{SITE}; arc=pass (i=1); {FAILS}"], "fail", "fail"),
    "Microsoft 365 fails": ([MICROSOFT.format("fail")], "fail", "fail"),
    "Microsoft 365 passes": ([MICROSOFT.format("pass")], "", ""),
    "Microsoft 365 failed it before it was signed": ([f"{SITE}; {PASSES}", FAILS], "pass", "fail"),
    "OpenDMARC fails": ([f"{SITE}/4Xk2Lm0Q; {FAILS}"], "fail", "fail"),
    "OpenDMARC passes": ([f"{SITE}/4Xk2Lm0Q; {PASSES}"], "pass", ""),
    "forged below a DMARC failure": ([f"{SITE}/4X; {FAILS}", f"{SITE}; {PASSES}"], "fail", "fail"),
    "forged above a DMARC failure": ([f"{SITE}; {PASSES}", f"{SITE}; {FAILS}"], "fail", "fail"),
    "forged below an SPF failure": ([f"{SITE}; {UNSENT}", f"{SITE}; {SIGNED}; {PASSES}"], "fail", "fail"),
    "a flood below a failure": ([f"{SITE}; {FAILS}", *[f"{SITE}; {PASSES}"] * 20], "fail", "fail"),
    "forged below Microsoft 365": ([MICROSOFT.format("fail"), f"{SITE}; {PASSES}"], "fail", "fail"),
    "forged below no result": ([f"{SITE}; dkim=none; dmarc=none", f"{SITE}; {SIGNED}; {PASSES}"], "", ""),
}


def with_results(*results):
    return "".join(f"Authentication-Results: {each}\n" for each in results) + MESSAGE


def verdicts(message):
    return tuple(read(message, name).authentication.decode() for name in (SITE, ""))


@pytest.mark.parametrize("case", AS_SERVERS_WRITE)
def test_results_are_read_as_servers_write_them(case):
    results, *expected = AS_SERVERS_WRITE[case]
    assert verdicts(with_results(*results)) == tuple(expected)


def test_a_post_that_a_list_sealed_is_neither_forged_nor_proven():
    post = "List-Id: <dev.lists.example>\n"
    assert verdicts(post + with_results(f"{SITE}; arc=pass (i=1); {FAILS}")) == ("disputed",) * 2
    assert verdicts(post + with_results(f"{SITE}; arc=fail; {FAILS}")) == ("fail", "fail")
    assert verdicts(post + with_results(f"{SITE}; {FAILS}", f"{SITE}; arc=pass")) == ("fail", "fail")


def test_a_forgery_shares_no_token_that_names_the_real_sender():
    def about_the_sender(message):
        names = tokenize(read(message, SITE)).names()
        return {name for name in names if name.startswith(("from:", "from-domain:")) or "same-as" in name}

    assert {"from:news", "from-domain:shop.co.uk"} < about_the_sender(with_results(f"{SITE}; {PASSES}"))
    forged = with_results(f"{SITE}; {FAILS}")
    assert about_the_sender(forged) == set()
    assert "forged-from:news" in tokenize(read(forged)).names()


def test_a_pass_is_evidence_only_in_the_sites_own_header():
    message = f"Authentication-Results: {SITE}; dkim=pass header.d=shop.co.uk; spf=softfail\n{MESSAGE}"
    plain = evidence(read(MESSAGE))
    assert evidence(read(message, SITE)) - plain == {"auth:dkim=pass", "auth:spf=softfail", "auth:from=pass"}
    assert evidence(read(message)) - plain == {"auth:spf=softfail"}


@pytest.mark.parametrize(
    ("identity", "written", "expected"),
    [
        ("@shop.co.uk+.bad.example", "bad.example header.i=@shop.co.uk+.bad.example", ""),
        ("@x=3Bdmarc=3Dpass=20.bad.example", "bad.example header.i=@x;dmarc=pass .bad.example", ""),
        ("@x=3\n b.bad.example", f"bad.example header.i=@x;{SIGNED} .bad.example", ""),
        ("ann=3Dsite.example@shop.co.uk", "shop.co.uk header.i=ann=site.example@shop.co.uk", "pass"),
    ],
)
def test_a_signers_own_words_prove_nothing(identity, written, expected):
    """As OpenDKIM 2.11 writes them."""
    head = f"Authentication-Results: {SITE}; dkim=pass header.d={written}\nDKIM-Signature: v=1; i={identity}"
    assert read(f"{head}\n{MESSAGE}", SITE).authentication.decode() == expected


SIGNATURES = "DKIM-Signature: v=1; d=shop.co.uk\n" * 6


def test_many_signatures_take_the_proof_away_but_make_no_forgery_of_passed_on_mail():
    assert verdicts(SIGNATURES + with_results(f"{SITE}; {UNSENT}; {SIGNED}; {PASSES}")) == ("disputed",) * 2
    post = "List-Id: <dev.lists.example>\n" + with_results(f"{SITE}; arc=pass (i=1); {FAILS}")
    assert verdicts(SIGNATURES + post) == ("disputed",) * 2
    assert verdicts(SIGNATURES + with_results(f"{SITE}; {PASSES}", f"{SITE}; {FAILS}")) == ("fail", "fail")
    assert "auth:dkim=pass" not in evidence(read(SIGNATURES + with_results(f"{SITE}; {SIGNED}"), SITE))


def test_nor_do_they_hide_that_the_checker_read_another_from():
    results = f"Authentication-Results: {SITE}; dmarc=none header.from=evil.example\n"
    sender = "From: e@evil.example, Boss <a@shop.co.uk>\n\n"
    for above in ("", f"Authentication-Results: {SITE}; {PASSES}\n"):
        assert "auth:from=disputed" in evidence(read(SIGNATURES + above + results + sender, SITE))
