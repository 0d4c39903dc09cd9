"""Collectives for NumPy, CuPy and PyTorch arrays, on GPU streams and on the host.

comm = gpucoll.init()
comm.allreduce(array)
"""

from ._arrays import HOST
from ._communicator import Communicator
from ._create import from_id, from_mpi, from_torch, get_id, init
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
from ._request import Request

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
    "from_id",
    "from_mpi",
    "from_torch",
    "get_id",
    "init",
    "version",
]
