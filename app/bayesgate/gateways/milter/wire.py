"""The packets of the milter protocol, versions 2 to 6: a length, a command letter, and its data."""

import struct
from typing import Final

from bayesgate.errors import InvalidInputError

# From the mail server.
ABORT, BODY, CONNECT, MACROS, END, HELO, NEXT_SESSION, HEADER, MAIL, END_OF_HEADERS = b"ABCDEHKLMN"
NEGOTIATE, QUIT, RECIPIENT, DATA, UNKNOWN = b"OQRTU"

_HEAD: Final = struct.Struct("!IB")  # the length counts the command letter
# Sendmail's largest packet is a megabyte, and Postfix's is one header field.
_MOST_PACKET_BYTES: Final = 2 * 1024 * 1024

# Postfix gives it a value in `milter_macro_defaults`, and sends it only to a filter that asks.
TOKEN_MACRO: Final = b"{bayesgate_token}"

_MOST_MACRO_BYTES: Final = 8192
_VERSION: Final = 6
_ADD_HEADERS, _CHANGE_HEADERS, _CHOOSE_MACROS = 0x1, 0x10, 0x100
_DO_NOT_SEND: Final = {END_OF_HEADERS: 0x40, UNKNOWN: 0x100, DATA: 0x200}
NO_REPLY: Final = {
    HEADER: 0x80,
    CONNECT: 0x1000,
    HELO: 0x2000,
    MAIL: 0x4000,
    RECIPIENT: 0x8000,
    DATA: 0x10000,
    UNKNOWN: 0x20000,
    END_OF_HEADERS: 0x40000,
    BODY: 0x80000,
}
_UNWANTED: Final = sum(_DO_NOT_SEND.values()) | sum(NO_REPLY.values())
# By the number of the stage: connect, MAIL, and the end of the message.
_WANTED_MACROS: Final = {0: b"j {daemon_name} " + TOKEN_MACRO, 2: b"{auth_authen}", 5: b"i"}
_MACROS: Final = frozenset(b" ".join(_WANTED_MACROS.values()).split())
_MACRO_LISTS: Final = b"".join(struct.pack("!I", at) + names + b"\0" for at, names in _WANTED_MACROS.items())


def packet(command: bytes, data: bytes = b"") -> bytes:
    return _HEAD.pack(len(data) + 1, command[0]) + data


CONTINUE: Final = packet(b"c")
ACCEPT: Final = packet(b"a")  # and send no more of this message, or of this session if there is none yet


def take_packets(received: bytearray) -> list[tuple[int, bytes]]:
    """Cut the whole packets off the front, and give the command and the data of each."""
    packets, at, size = [], 0, len(received)
    with memoryview(received) as view:
        while at + 5 <= size:
            length, command = _HEAD.unpack_from(view, at)
            if not 0 < length <= _MOST_PACKET_BYTES:
                raise InvalidInputError("not the milter protocol")
            if (end := at + 4 + length) > size:
                break
            # Postfix repeats its macros before each recipient, header field and piece of the body.
            if command != MACROS or (length > 2 and view[at + 5] not in b"LBRH"):
                packets.append((command, view[at + 5 : end].tobytes()))
            at = end
    del received[:at]
    return packets


def negotiate(command: int, offer: bytes, *, reply_to_connect: bool) -> tuple[bytes, set[int]]:
    """The reply to the mail server's offer, and the commands that it will then wait for an answer to."""
    if command != NEGOTIATE or len(offer) < 12:
        raise InvalidInputError("a milter session has to begin with a negotiation")
    version, actions, steps = struct.unpack_from("!III", offer)
    actions &= _ADD_HEADERS | _CHANGE_HEADERS | _CHOOSE_MACROS
    steps &= _UNWANTED & ~NO_REPLY[CONNECT] if reply_to_connect else _UNWANTED
    choice = struct.pack("!III", min(version, _VERSION), actions, steps)
    reply = packet(b"O", choice + _MACRO_LISTS if actions & _CHOOSE_MACROS else choice)
    return reply, {step for step, bit in NO_REPLY.items() if not steps & bit}


def macros_in(data: bytes) -> dict[bytes, bytes]:
    """Those that were asked for. The first byte is the command that they go with."""
    parts = data[1:_MOST_MACRO_BYTES].split(b"\0")
    return {name: value for name, value in zip(parts[::2], parts[1::2], strict=False) if name in _MACROS}


def insert_header(name: str, value: str) -> bytes:
    """Above all others."""
    return packet(b"i", f"\0\0\0\0{name}\0{value}\0".encode())


def delete_header(name: str, occurrence: int) -> bytes:
    """Fields of one name are counted from 1, whatever their case."""
    return packet(b"m", struct.pack("!I", occurrence) + name.encode() + b"\0\0")


def reject(text: str) -> bytes:
    return packet(b"y", f"550 5.7.1 {text}\0".encode())
