"""Tell systemd how the service is doing, if it asked (sd_notify)."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            target = f"\0{address[1:]}" if address.startswith("@") else address
            manager.sendto(state.encode(), socket.MSG_DONTWAIT, target)
