#!/usr/bin/env python3
"""Usage: stray.py PORT. Pesters the watchdogs in this network namespace, and then holds silent connections open."""

import random
import re
import signal
import socket
import struct
import sys
from pathlib import Path

HELLO, VERDICT, MISMATCH = 0, 7, 4
HEADER = struct.Struct("=IiQ")
verdict = (
    HEADER.pack(VERDICT, 0, 0)
    + struct.pack("=III", MISMATCH, 0, 1)
    + b"forged".ljust(4096, b"\0")
)
noises = [
    b"GET / HTTP/1.1\r\nHost: ant\r\n\r\n",
    random.Random(1).randbytes(1 << 20),
    HEADER.pack(HELLO, 0, 0) + bytes(16) + verdict,
    verdict,
]


def connect(door):
    connection = socket.socket(
        socket.AF_UNIX if isinstance(door, str) else socket.AF_INET
    )
    connection.connect(door)
    connection.settimeout(60)
    return connection


def is_shut_out(connection, noise):
    try:
        connection.sendall(noise)
        return connection.recv(1) == b""
    except ConnectionError:
        return True


names = set(re.findall(r"@(gpucoll watch \d+)", Path("/proc/net/unix").read_text()))
assert names
silent = []
for door in [("127.0.0.1", int(sys.argv[1])), *("\0" + name for name in names)]:
    for noise in noises:
        with connect(door) as connection:
            assert is_shut_out(connection, noise), (door, noise[:32])
    crowd = [connect(door) for _ in range(150)]
    crowd[-1].sendall(HEADER.pack(HELLO, 0, 0))
    assert is_shut_out(crowd[0], b""), "silent connections are not bounded"
    silent += crowd
print("holding", flush=True)
signal.pause()
