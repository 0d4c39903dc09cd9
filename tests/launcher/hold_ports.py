"""Usage: hold_ports.py FIRST LAST. Bind every third TCP port of that range, print our process id, and wait."""

import os
import resource
import signal
import socket
import sys

_, most = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
servers = [
    socket.create_server(("127.0.0.1", port))
    for port in range(int(sys.argv[2]), int(sys.argv[1]), -3)
]
print(os.getpid(), flush=True)
signal.pause()
