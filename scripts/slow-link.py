#!/usr/bin/env python3
"""Join two new TAP interfaces, and hold back every frame that goes from the first to the second."""

import argparse
import fcntl
import os
import select
import struct
import time
from collections import deque

TUNSETIFF, TUNSETOFFLOAD = 0x400454CA, 0x400454D0
TAP_WITH_OFFLOAD_HEADER = 0x0002 | 0x1000 | 0x4000
CHECKSUMS_AND_LARGE_SEGMENTS = 0x01 | 0x02
FRAME_BYTES = 1 << 17


def open_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(
        tap, TUNSETIFF, struct.pack("16sH", name.encode(), TAP_WITH_OFFLOAD_HEADER)
    )
    fcntl.ioctl(tap, TUNSETOFFLOAD, CHECKSUMS_AND_LARGE_SEGMENTS)
    return tap


def send(tap: int, frame: bytes) -> None:
    try:
        os.write(tap, frame)
    except OSError:  # the interface is not up yet
        return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first")
    parser.add_argument("second")
    parser.add_argument("microseconds", type=float)
    arguments = parser.parse_args()
    first, second = open_tap(arguments.first), open_tap(arguments.second)
    held: deque[tuple[float, bytes]] = deque()
    while True:
        ready = select.select(
            [first, second],
            [],
            [],
            max(held[0][0] - time.monotonic(), 0) if held else None,
        )[0]
        if first in ready:
            held.append(
                (
                    time.monotonic() + arguments.microseconds / 1e6,
                    os.read(first, FRAME_BYTES),
                )
            )
        if second in ready:
            send(first, os.read(second, FRAME_BYTES))
        while held and held[0][0] <= time.monotonic():
            send(second, held.popleft()[1])


if __name__ == "__main__":
    main()
