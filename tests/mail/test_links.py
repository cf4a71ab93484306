"""A link is read as the place that it leads to."""

from urllib.parse import quote

import pytest

from bayesgate.mail import identity, read_message
from tests.mail.writing import html, mail

TARGET = "https://prizes.example.net/claim"
SAFE_LINK = "https://nam02.safelinks.protection.outlook.com/?url={}&data=05%7C01&reserved=0"
REWRITTEN = [
    SAFE_LINK.format(quote(TARGET, safe="")),
    SAFE_LINK.format(quote(SAFE_LINK.format(quote(TARGET, safe="")), safe="")),
    SAFE_LINK.replace("outlook.com", "partner.outlook.cn").format(quote(TARGET, safe="")),
    SAFE_LINK.replace("outlook.com", "apps.mil").format(quote(TARGET, safe="")),
    f"https://urldefense.com/v3/__{TARGET}__;!!abc$",
    "https://urldefense.proofpoint.com/v2/url?u=https-3A__prizes.example.net_claim&d=DwMF",
    "https://linkprotect.cudasvc.com/url?a=https%3a%2f%2fprizes.example.net%2fclaim&c=E,1",
]


def linked(url):
    return read_message(html(f'<a href="{url}">Open</a>'))


@pytest.mark.parametrize("url", REWRITTEN)
def test_a_link_that_the_site_rewrote_is_the_original(url):
    assert linked(url) == linked(TARGET)
    assert read_message(mail(f"Open {url}")) == read_message(mail(f"Open {TARGET}"))


@pytest.mark.parametrize("target", [TARGET, quote(TARGET), quote(TARGET, safe="")])
def test_any_other_redirect_gives_both_hosts(target):
    url = f"https://go.example.org/url?q={target}&sa=D"
    reading = linked(url)
    assert reading.links.decode().split() == [url, TARGET]
    assert identity(reading) == identity(reading._replace(links=url.encode()))


def test_a_target_is_found_in_any_letter_case():
    assert linked(f"https://go.example.org/?q={TARGET.upper()}").links.decode().split()[1:] == [
        TARGET.upper()
    ]


def test_a_rewritten_link_with_no_target_stays():
    assert linked(SAFE_LINK.format("x")).links.decode() == SAFE_LINK.format("x")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://www.XN--oors88f.xn--fiqs8s/xn--oors88f", "http://www.发票.中国/xn--oors88f"),
        ("https://xn--pypal-4ve.example/", "https://pаypal.example/"),
        (SAFE_LINK.format("http%3A%2F%2Fxn--oors88f.example"), "http://发票.example"),
        ("http://xn--paypal-.example/", "http://xn--paypal-.example/"),
        ("http://xn--99999999.example/", "http://xn--99999999.example/"),
    ],
)
def test_a_host_in_punycode_is_spelled_out(url, shown):
    assert linked(url).links.decode() == shown


@pytest.mark.parametrize("times", [1, 1000])
def test_a_space_written_as_a_reference_hides_no_link(times):
    assert linked("&#32;&Tab;" * times + TARGET).links.decode() == TARGET


@pytest.mark.parametrize("name", ["a" * 240, "a" * 300, "a@b:" * 300, "a--" * 4000], ids=len)
def test_a_long_user_name_hides_no_host(name):
    url, short = (TARGET.replace("//", f"//{each}@") for each in (name, ""))
    for reading in (linked(url), linked(SAFE_LINK.format(quote(url))), read_message(mail(f"Open {url}"))):
        assert reading.links.decode() == short


def test_nor_does_a_shorter_one_in_a_late_link():
    earlier = " ".join(f"http://a.example/{number:0200}" for number in range(20))
    reading = read_message(mail(f"{earlier} http://{'a' * 60}@xn--oors88f.example/"))
    assert reading.links.decode().split()[-1] == "http://@发票.example/"


@pytest.mark.parametrize("url", ["http://bank.example@a.example/", f"http://a.example/{'b' * 300}@c.example"])
def test_a_link_whose_host_fits_is_kept_as_written(url):
    assert linked(url).links.decode() == url[:256]


@pytest.mark.parametrize("slashes", ["", "/", "///", "\\\\", "/\\", "/" * 300], ids=lambda each: each[:4])
@pytest.mark.parametrize("name", ["", "a" * 300 + "@"], ids=len)
def test_slashes_that_a_browser_forgives_hide_no_host(slashes, name):
    assert linked(TARGET.replace("//", slashes + name)).links.decode() == TARGET.replace(
        "//", "//" + name[-1:]
    )


@pytest.mark.parametrize("gap", ["\t", "\r\n", "&#10;"])
def test_nor_does_a_tab_or_a_line_end(gap):
    assert linked(gap.join(TARGET)).links.decode() == TARGET


@pytest.mark.parametrize(
    "host",
    [
        "safelinks.a.example",
        "urldefense.com.a.example",
        "urldefense.com@a.example",
        "safelinks.a.example#.outlook.com",
    ],
)
def test_a_host_that_is_only_named_like_a_rewriter_is_kept(host):
    url = f"https://{host}/?url={TARGET}"
    assert linked(url).links.decode().split() == [url, TARGET]


def test_escapes_in_a_host_are_read_only_where_they_can_be_part_of_a_name():
    assert linked("http://%41%2eb%2D%78n.example/%41").links == b"http://A.b-xn.example/%41"
    assert linked("http://a%2f%0a%40b.example/").links == b"http://a%2f%0a%40b.example/"
