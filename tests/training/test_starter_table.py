from pathlib import Path

from bayesgate.model import load_table
from bayesgate.paths import STARTER_TABLE
from starter.build import build
from tests.training.made_up_mail import write_folder

ROOT = Path(__file__).parents[2]

SPAM = [
    "Congratulations, you won a free iPhone! Click here to claim your prize",
    "WIN FREE MONEY NOW!!!",
    "Buy cheap viagra online",
    "Earn $5000 a week working from home, guaranteed",
    "Your account will be suspended. Verify your password immediately at this link.",
    "Subject: Lucky draw\n\nDear winner, send us your bank details to receive the lottery money.",
    "Subject: Last chance\n\nHuge discount on luxury watches, order now, the offer expires tonight!",
    "恭喜您获得大奖，请点击链接免费领取",
    "低价代开各种发票",
    "无抵押快速贷款，加微信当天到账",
    "兼职刷单日赚五百",
    "Subject: 账号冻结\n\n您的账户存在异常，请立即点击网址输入银行卡密码。",
]
HAM = [
    "Hi Bob, are we still meeting for lunch tomorrow?",
    "See you at the meeting",
    "Thanks for the update, I'll read it tonight.",
    "Please find the minutes from yesterday attached.",
    "Subject: Budget review\n\nCould you send me the figures before Thursday? Regards, Ann",
    "Subject: Your parcel\n\nYour order was shipped this morning and should arrive on Monday.",
    "Mum, I'll be home around seven.",
    "明天下午三点开会，请准时参加",
    "晚上一起吃饭吧",
    "附件是项目报告，请查收",
    "谢谢老师，我周五之前把论文改好",
    "Subject: 周报\n\n这周主要在做测试，下周开始写文档。",
]


def test_a_newcomers_first_messages_get_the_right_label_and_no_action(start_server):
    learned = "".join(path.read_text() for path in (ROOT / "starter").glob("*.tsv"))
    texts = SPAM + HAM
    assert not [text for text in texts if text.rpartition("\n")[2] in learned]
    server = start_server()
    verdicts = {text: server.http.post("/score", content=text).json() for text in texts}
    assert [text for text in texts if verdicts[text]["label"] == "spam"] == SPAM
    assert {(each["threshold"], each["enforcing"], each["action"]) for each in verdicts.values()} == {
        (0.7, False, "accept")
    }


def test_the_starter_is_small():
    assert STARTER_TABLE.stat().st_size <= 1_500_000


def test_the_build_gives_the_same_table_twice_and_learns_no_headers(tmp_path):
    write_folder(tmp_path / "spam_2", range(20), True)
    write_folder(tmp_path / "easy_ham", range(20), False)
    (tmp_path / "easy_ham" / "extra").write_text("From: zanzibar@example.org\nSubject: quokka\n\nwombat\n")
    for name in ("one", "two"):
        (tmp_path / name).write_bytes(build(tmp_path))
    text = (tmp_path / "one").read_text()
    assert text == (tmp_path / "two").read_text()
    assert "quokka" in text and "wombat" in text and "zanzibar" not in text
    with (tmp_path / "one").open("rb") as file:
        assert load_table(file, "one").provenance["starter"] is True
