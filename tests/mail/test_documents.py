"""What attachments say convicts and never acquits, and a hostile file harms nothing."""

import io
import random
import threading
import zipfile
import zlib
from base64 import encodebytes
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bayesgate import documents
from bayesgate.documents import has_documents, with_documents
from bayesgate.mail import identity, read_message
from tests.harness import Server
from tests.mail.writing import CHINESE, multipart, part

PITCH = "Claim your lottery prize today. You have won! Send the transfer fee to receive your money."
MINUTES = "The minutes of the meeting on Tuesday are below. I think we should discuss the patch tomorrow."
PDF = Path(__file__).with_name("cases").joinpath("pdf-attachment.eml").read_bytes()


def attached(name, content, media_type="application/octet-stream"):
    headers = f'{media_type}; name="{name}"\nContent-Disposition: attachment'
    return part(encodebytes(content).decode(), f"{headers}\nContent-Transfer-Encoding: base64")


def with_file(name, content, body="See the file."):
    return multipart(part(body), attached(name, content))


def read(raw):
    return with_documents(read_message(raw), raw)


def word(*pieces, main="word/document.xml"):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr(
            "_rels/.rels", f'<all><one Type="relationships/officeDocument" Target="/{main}"/></all>'
        )
        with zipped.open(main, "w") as xml:
            for piece in pieces:
                xml.write(piece)
    return file.getvalue()


def paragraph(*runs):
    return f"<d><p>{''.join(f'<r><t>{run}</t></r>' for run in runs)}</p></d>".encode()


def pdf(content, *forms):
    """One page. Each form may draw the next as /X."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[3 0 R]/Count 1>>"]
    resources = (
        b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>/XObject<</X %d 0 R>>>>"
    )
    objects.append(b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R%s>>" % (resources % 5))
    for following, stream in enumerate((content, *forms), 5):
        packed = zlib.compress(stream, 1)
        head = b"/Subtype/Form/BBox[0 0 600 800]/Filter/FlateDecode" + resources % following
        objects.append(b"<<%s/Length %d>>stream\n%s\nendstream" % (head, len(packed), packed))
    listed = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + listed + b"trailer<</Root 1 0 R>>\n%%EOF"


def shown(text):
    return b"BT /F 8 Tf 10 700 Td (%s) Tj ET" % text.encode()


FILES = {
    "a.pdf": lambda text: pdf(shown(text)),
    "a.DOCX": lambda text: word(paragraph(text[:3], text[3:])),
    "a.htm": lambda text: f"<p>{text}".encode(),
    "a.svg": lambda text: f"<svg><text><![CDATA[{text} ]]></text></svg>".encode(),
    "a.txt": lambda text: text.encode("utf-16"),
}


@pytest.fixture(scope="module")
def log_odds(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("documents") / "store") as server:
        yield lambda raw: server.admin.post("/score", content=raw).json()["log_odds"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_convicts_and_never_acquits(log_odds, name):
    assert log_odds(with_file(name, FILES[name](PITCH))) > 3 > log_odds(with_file(name, FILES[name]("ok")))
    padded, plain = (log_odds(with_file(name, FILES[name](text), PITCH)) for text in (MINUTES, "ok"))
    assert padded >= plain > 3


MISLEADING = {
    "a PDF called text": ("a.pdf", pdf(shown(PITCH)), "text/plain"),
    "a page called a PDF": ("a.html", PITCH.encode(), "application/pdf"),
    "a page that mentions a PDF": ("a.html", b"%PDF-1.4 " + PITCH.encode()),
    "a PDF that starts like an archive": ("a.pdf", b"PK\3\4\n" + pdf(shown(PITCH))),
    "a renamed main part": ("a.docx", word(paragraph(PITCH), main="other.xml")),
}


@pytest.mark.parametrize("name", MISLEADING)
def test_a_file_is_read_as_the_program_that_opens_it_would(name):
    assert PITCH.encode() in read(multipart(part("Hello"), attached(*MISLEADING[name]))).hidden


def test_chinese_is_read_in_any_file():
    for name, content in (("a.docx", word(paragraph(CHINESE))), ("a.txt", CHINESE.encode("gbk"))):
        assert CHINESE in read(with_file(name, content)).hidden.decode()


def test_what_a_file_holds_is_no_part_of_the_identity():
    assert b"prizes.example.net" in read(PDF).links
    assert identity(read(PDF)) == identity(read_message(PDF))


def test_no_file_is_opened_beside_a_long_body_and_no_picture_at_all():
    for raw in (with_file("a.pdf", pdf(shown(PITCH)), MINUTES * 20), multipart(part("x", "image/png"))):
        assert not has_documents(read_message(raw))
        assert read(raw) == read_message(raw)


ENTITIES = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(10))
HOSTILE = {
    "zip bomb.docx": lambda: word(b"<d><x>", *[b" " * 2**20] * 300),
    "entities.docx": lambda: word(b'<!DOCTYPE d [<!ENTITY e0 "ha">%s]><d><t>&e10;</t></d>' % ENTITIES),
    "outside entity.docx": lambda: word(
        b'<!DOCTYPE d [<!ENTITY e SYSTEM "%s">]><t>&e;</t>' % __file__.encode()
    ),
    "endless.pdf": lambda: pdf(*[b"/X Do " * 20] * 12, shown("a")),
    "noise.pdf": lambda: b"%PDF-1.4" + random.Random(0).randbytes(5000),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_file_leaves_the_rest_to_be_read(name):
    reading = read(
        multipart(part("Hello"), attached(name, HOSTILE[name]()), attached("b.pdf", pdf(shown(PITCH))))
    )
    assert (reading.text, reading.marks) == (b"Hello", b"unreadable-attachment")
    assert PITCH.encode() in reading.hidden


def test_other_mail_is_scored_while_a_file_is_open(log_odds, monkeypatch):
    opened, may_go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(documents, "_as_html", lambda file: (opened.set(), may_go_on.wait(60), b"")[2])
    with ThreadPoolExecutor(1) as pool:
        held_up = pool.submit(log_odds, with_file("a.pdf", b"%PDF", PITCH))
        assert opened.wait(60)
        assert log_odds(multipart(part(MINUTES))) < 0
        assert held_up.result(60) > 3  # by its body, once the service has stopped waiting
        may_go_on.set()
