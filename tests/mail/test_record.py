"""Readings as they are stored."""

import subprocess
import sys

import pytest

from bayesgate.errors import InvalidInputError
from bayesgate.mail import READER_VERSION, Reading, identity, pack, read_message, unpack, version_of
from tests.mail.writing import html

# As the first release packed it, and the identity that it gave.
MESSAGE = html(
    "<p>代开发\n票 <a href='http://a.example/?u=http://b.example/'><img alt=logo>here</a><p hidden>x"
)
FIRST_PACKED = (
    "a@example.com\0Hello\0代开发\n票 here\0http://a.example/?u=http://b.example/\0\0\0hidden-text\0".encode()
)
FIRST_IDENTITY = "6a495bb03239654eb52d812708e1bb54"


def test_a_reading_comes_back_whole_and_names_its_reader():
    reading = Reading(*(name.encode() for name in Reading._fields))
    assert (unpack(pack(reading)), version_of(pack(reading))) == (reading, READER_VERSION)


def test_a_reading_of_the_first_release_opens_and_is_still_the_same_message():
    old = unpack(FIRST_PACKED)
    assert (version_of(FIRST_PACKED), old.subject, old.marks, old.hidden) == (
        1,
        b"Hello",
        b"hidden-text",
        b"",
    )
    assert identity(old).hex() == identity(read_message(MESSAGE)).hex() == FIRST_IDENTITY


def test_a_newer_reading_is_refused_by_name():
    with pytest.raises(InvalidInputError, match=f"reader {READER_VERSION + 1}"):
        unpack(bytes([0xFF, READER_VERSION + 1]))


def test_stored_readings_need_no_compiler():
    code = "import sys; from bayesgate.mail import identity, pack, unpack; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
