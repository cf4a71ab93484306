"""What mail programs and providers call their special folders.

Every reader of stored mail uses these lists. A test keeps those in `deploy/dovecot/report.sieve` the same.
"""

import re
from base64 import b64decode
from enum import Enum
from functools import lru_cache
from typing import Final
from unicodedata import normalize

JUNK: Final = (
    "Junk", "Spam", "Junk E-mail", "Junk Email", "Junk Mail", "Junk-E-Mail", "Bulk", "Bulk Mail",
    "Quarantine", "垃圾邮件", "垃圾郵件", "垃圾邮件箱", "垃圾信件", "垃圾信件匣", "垃圾電郵",
    "Spamverdacht", "Courrier indésirable", "Indésirables", "Pourriel", "Pourriels", "Correo no deseado",
    "No deseado", "Posta indesiderata", "Indesiderata", "Lixo Eletrônico", "Ongewenste e-mail", "Skräppost",
    "Wiadomości-śmieci", "Спам", "Нежелательная почта", "迷惑メール", "스팸함", "스팸편지함", "정크 메일",
)  # fmt: skip
TRASH: Final = (
    "Trash", "Bin", "Deleted", "Deleted Items", "Deleted Messages", "Recycle Bin",
    "已删除", "已删除邮件", "已删除的邮件", "废件箱", "废纸篓", "回收站",
    "已刪除", "已刪除郵件", "已刪除的郵件", "刪除的郵件", "垃圾桶", "資源回收筒",
    "Papierkorb", "Gelöschte Elemente", "Gelöschte Objekte", "Corbeille", "Éléments supprimés", "Papelera",
    "Elementos eliminados", "Cestino", "Posta eliminata", "Lixeira", "Itens Excluídos", "Prullenbak",
    "Verwijderde items", "Papperskorgen", "Kosz", "Корзина", "Удаленные", "ゴミ箱", "ごみ箱",
    "削除済みアイテム", "휴지통", "지운 편지함", "已刪除項目", "已删除项目", "Gelöscht", "Itens Eliminados",
    "Удалённые", "Eliminados", "Supprimés", "Lixo",
)  # fmt: skip
# The first is Junk in some programs and Trash in others. Some of the advertising in the rest is wanted.
MIXED: Final = ("垃圾箱", "广告邮件", "廣告郵件")
SENT: Final = (
    "Sent", "Sent Items", "Sent Mail", "Sent Messages", "Sent-Mail", "Outbox",
    "已发送", "已发送邮件", "已发邮件", "发件箱", "寄件備份", "寄件匣", "已傳送", "已傳送郵件", "已寄郵件",
    "Gesendet", "Gesendete Elemente", "Gesendete Objekte", "Envoyés", "Messages envoyés", "Éléments envoyés",
    "Enviados", "Enviado", "Elementos enviados", "Itens Enviados", "Posta inviata", "Inviati", "Verzonden",
    "Verzonden items", "Skickat", "Wysłane", "Отправленные", "送信済み", "送信済みメール", "送信済みアイテム",
    "보낸편지함", "보낸 편지함",
)  # fmt: skip
DRAFTS: Final = (
    "Drafts", "Draft", "草稿", "草稿箱", "草稿匣", "Entwürfe", "Brouillons", "Borradores", "Bozze",
    "Rascunhos", "Concepten", "Utkast", "Wersje robocze", "Черновики", "下書き", "임시보관함",
    "草稿夹", "草稿夾",
)  # fmt: skip
HAM: Final = ("Ham", "Not Spam", "NotSpam", "Not Junk", "非垃圾邮件", "正常邮件")


class Role(Enum):
    JUNK = "junk"
    TRASH = "trash"
    SENT = "sent"  # or still a draft
    HAM = "ham"


def _folded(name: str) -> str:
    """macOS writes an accent as a character of its own, and scripts write `Junk_Email` for `Junk E-mail`."""
    return re.sub(r"[\s_-]", "", normalize("NFKC", name).casefold())


_NAMES: Final = {Role.JUNK: JUNK, Role.TRASH: TRASH + MIXED, Role.SENT: SENT + DRAFTS, Role.HAM: HAM}
_ROLES: Final = {_folded(name): role for role, names in _NAMES.items() for name in names}
# Spares a look-up for the serial numbers and digests that name most files.
_LETTERS_FIRST: Final = re.compile(r"\D")


def _from_utf7(run: re.Match[str]) -> str:
    try:
        return b64decode(run[1] + "==", "+,").decode("utf-16-be")
    except ValueError:
        return run[0]


def decoded(name: str) -> str:
    """IMAP servers write names to disk in a UTF-7 of their own (RFC 3501)."""
    return re.sub(r"&([A-Za-z0-9+,]+)-", _from_utf7, name)


# People delete spam as well as good mail, so Trash is not known to be ham.
MISFITS: Final = {
    False: frozenset({Role.JUNK, Role.TRASH}),
    True: frozenset({Role.SENT, Role.HAM}),
    None: frozenset[Role](),
}


@lru_cache(maxsize=1024)
def role_of(name: str) -> Role | None:
    """The role of the folder or label that has just this name, in any letter case."""
    return _ROLES.get(_folded(decoded(name)))


def roles_in(name: str) -> set[Role | None]:
    """The roles in a name on disk: Maildir++ writes `.INBOX.Junk`, and others add `.sbd` or `.mbox`."""
    return set(map(role_of, filter(_LETTERS_FIRST.match, name.split("."))))
