"""Sign mail, and serve the key from a name server on loopback that asks no other."""

import hashlib
import os
import socketserver
import struct
import subprocess
import threading
from base64 import b64encode
from contextlib import contextmanager

from tests.harness import require_program


class Signer:
    def __init__(self, folder):
        self._key = folder / "dkim.key"
        self._openssl("genrsa", "-out", self._key, "1024")
        self.record = b"p=" + b64encode(self._openssl("rsa", "-in", self._key, "-pubout", "-outform", "DER"))

    def sign(self, message, domain, tags=""):
        head, body = message.split(b"\r\n\r\n", 1)
        [author] = [line for line in head.split(b"\r\n") if line.startswith(b"From:")]
        digest = b64encode(hashlib.sha256(body).digest()).decode()
        field = (
            f"DKIM-Signature: v=1; a=rsa-sha256; d={domain}; s=one;{tags} h=from; bh={digest}; b=".encode()
        )
        signature = self._openssl("dgst", "-sha256", "-sign", self._key, given=author + b"\r\n" + field)
        return field + b64encode(signature) + b"\r\n" + message

    @staticmethod
    def _openssl(*arguments, given=b""):
        command = [require_program("openssl"), *arguments]
        return subprocess.run(command, input=given, capture_output=True, check=True).stdout


@contextmanager
def name_server(record):
    """It gives this TXT record for every name. Gives its address: a resolver knows only port 53."""

    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            query, server = self.request
            question = query[12 : query.index(0, 12) + 5]
            answer = struct.pack("!HHHIHB", 0xC00C, 16, 1, 60, len(record) + 1, len(record)) + record
            head = query[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0)
            server.sendto(head + question + answer, self.client_address)

    address = "127.53.{}.{}".format(*divmod(os.getpid() % 65536, 256))
    with socketserver.UDPServer((address, 53), Answer) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield address
        finally:
            server.shutdown()
