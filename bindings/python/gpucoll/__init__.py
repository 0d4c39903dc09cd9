"""Collectives for NumPy, CuPy and PyTorch arrays, on GPU streams and on the host.

comm = gpucoll.init()
comm.allreduce(array)
"""

from ._arrays import HOST
from ._call import Request
from ._communicator import Communicator, from_mpi, init
from ._errors import (
    ArgumentError,
    Error,
    Fault,
    MismatchError,
    OutOfMemoryError,
    PeerError,
    PlatformError,
    TimedOutError,
    UnavailableError,
)
from ._library import version

__all__ = [
    "HOST",
    "ArgumentError",
    "Communicator",
    "Error",
    "Fault",
    "MismatchError",
    "OutOfMemoryError",
    "PeerError",
    "PlatformError",
    "Request",
    "TimedOutError",
    "UnavailableError",
    "from_mpi",
    "init",
    "version",
]
