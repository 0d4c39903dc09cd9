#!/usr/bin/env python3
"""Usage: stray.py IP PORT... Pesters the listeners in this network namespace, and then holds silent connections open."""

import random
import re
import signal
import socket
import struct
import sys
from pathlib import Path

REPORT, MISMATCH = 10, 4
HEADER = struct.Struct("=IiQq")
report = (
    HEADER.pack(REPORT, 0, 0, 0)
    + struct.pack("=III", MISMATCH, 0, 1)
    + b"forged".ljust(4096, b"\0")
)
noises = [
    b"GET / HTTP/1.1\r\nHost: ant\r\n\r\n",
    random.Random(1).randbytes(1 << 20),
    bytes(16) + report,
    report,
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


names = set(re.findall(r"@(gpucoll net \d+)", Path("/proc/net/unix").read_text()))
ports = [(sys.argv[1], int(port)) for port in sys.argv[2:]]
assert names
assert ports
silent = []
for door in [*ports, *("\0" + name for name in names)]:
    for noise in noises:
        with connect(door) as connection:
            assert is_shut_out(connection, noise), (door, noise[:32])
    crowd = [connect(door) for _ in range(150)]
    crowd[-1].sendall(bytes(8))
    assert is_shut_out(crowd[0], b""), "silent connections are not bounded"
    silent += crowd
print("holding", flush=True)
signal.pause()
