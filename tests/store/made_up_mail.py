"""Whole messages, English and Chinese, made from a seed. Each has one word that no other has."""

import random
from email.message import EmailMessage

WORDS = {
    "spam": "prize casino lottery pills bonus jackpot winner cheap loan offer bitcoin claim discount".split(),
    "ham": "meeting agenda invoice lunch report budget review draft minutes project friday team plan".split(),
}
CHINESE = {
    "spam": "代开发票 优惠活动 免费领取 恭喜中奖 低息贷款 限时抢购".split(),
    "ham": "项目进度 会议安排 请查收附件 周五讨论 预算草案 论文修改".split(),
}
COMMON = "the your today please for with now and this week".split()
OTHER = {"spam": "ham", "ham": "spam"}

USERS = ("ann@site.example", "ben@site.example", "carol@site.example")
SENDERS = {
    "allowed": "sales@supplier.example",
    "blocked": "offers@shop.example",
    "junked": "letters@club.example",
    "rescued": "billing@vendor.example",
    "correspondent": "friend@home.example",
    "late_correspondent": "tutor@school.example",
}
# Only in good mail that the service learned by itself, by when it did so.
PRIVATE_WORDS = {
    "before_save": "zanzibarite",
    "before_checkpoint": "quillomancy",
    "after_checkpoint": "vexillomat",
}


def own_word(label, number):
    return f"only{label}{''.join('bcdfghjklm'[int(digit)] for digit in str(number))}"


def mail(label, number, *, stray_words=1, sender=None, extra_word=""):
    """`stray_words` of its eight telling words are from the other kind of mail."""
    rng = random.Random(f"{label} {number}")
    is_chinese = number % 4 == 3
    vocabulary = CHINESE if is_chinese else WORDS
    words = rng.choices(vocabulary[label], k=8 - stray_words)
    words += rng.choices(vocabulary[OTHER[label]], k=stray_words) + rng.sample(COMMON, 0 if is_chinese else 4)
    rng.shuffle(words)
    text = ("，" if is_chinese else " ").join(words) + f" {own_word(label, number)} {extra_word}".rstrip()
    domain = rng.choice(["example.org", "example.com", "example.net"])
    message = EmailMessage()
    message["Received"] = f"from mail.{domain} ([192.0.2.{rng.randrange(1, 9)}]) by mx.example.org"
    mailbox = rng.choice(["news", "office", "info", "desk"])
    message["From"] = sender or f"{mailbox}@{domain}"
    message["To"] = "inbox@example.org"
    message["Subject"] = " ".join(words[:2])
    message["Date"] = f"{1 + number % 28} Mar 2026 09:{number % 60:02}:00 +0000"
    message["Message-ID"] = f"<{rng.getrandbits(40):x}@{domain}>"
    if number % 5 == 1:
        link = f'<a href="https://{domain}/{words[0] if not is_chinese else "zh"}">more</a>'
        hidden = '<span style="display:none">view this in a browser</span>'
        message.set_content(f"<html><body>{hidden}<p>{text}</p>{link}</body></html>", subtype="html")
    else:
        message.set_content(text, charset="gbk" if number % 8 == 3 else "utf-8", cte="quoted-printable")
    if number % 7 == 2:
        message.add_attachment(rng.randbytes(40), "application", "pdf", filename=f"{WORDS[label][0]}.pdf")
        message.set_boundary("part")
    return message.as_bytes()


def probes():
    """Some are clear, and some have three words of eight from the other kind."""
    return [mail(label, 9000 + number, stray_words=number % 3 + 1) for number in range(60) for label in WORDS]


def addressed_probes():
    """A name, a user and a message, for good mail and spam from each sender to each user."""
    clear = {"spam": {"stray_words": 0, "extra_word": "winner discount bitcoin"}, "ham": {}}
    return [
        (f"{label} from {role} to {user}", user, mail(label, 9500, sender=sender, **clear[label]))
        for role, sender in SENDERS.items()
        for user in USERS
        for label in WORDS
    ]
