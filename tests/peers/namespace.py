"""Run a command in a network namespace that has only loopback, so that no tool can reach or wait for a real service."""

import fcntl
import os
import socket
import struct
import sys
from typing import NoReturn

from launch import Failure

SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def enter(argv: list[str]) -> NoReturn:
    # Raising loopback takes the namespace's root, but the tools should see the usual user.
    as_user = ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}", *argv]
    os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, __file__, *as_user])


def require_only_loopback() -> None:
    with open("/proc/net/route") as routes:
        if routes.readlines()[1:]:
            raise Failure("the measuring part has a route to a network")


def _raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


if __name__ == "__main__":
    _raise_loopback()
    os.execvp(sys.argv[1], sys.argv[1:])
