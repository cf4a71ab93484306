"""Write small messages for the reader's tests."""

from bayesgate.mail import read_message

ENGLISH = "Claim your prize before Friday"
CHINESE = "本公司长期代开各类增值税发票，价格优惠，欢迎来电咨询"
TRADITIONAL = "親愛的會員您好，本週全館商品免費贈送禮品，歡迎立即註冊領取優惠"


def mail(body, *headers, subject=b"Hello"):
    body = body.encode() if isinstance(body, str) else body
    return b"\n".join([b"From: a@example.com", b"Subject: " + subject, *map(str.encode, headers), b"", body])


def html(body):
    return mail(body, "Content-Type: text/html; charset=utf-8")


def part(body, media_type="text/plain"):
    return f"Content-Type: {media_type}\n\n{body}\n"


def multipart(*parts, subtype="mixed", declared="b", end="--b--\n"):
    body = "".join(f"--b\n{each}" for each in parts) + end
    return mail(body, f'Content-Type: multipart/{subtype}; boundary="{declared}"')


def words(raw):
    """The text of a message, with one space for each gap."""
    return " ".join(read_message(raw).text.decode().split())
