"""An exception for each status of the C API."""


class Error(Exception):
    """The base of them all. Its text is the cause, then the remedy."""


class ArgumentError(Error, ValueError):
    """Nothing was done, and the communicator stays usable."""


class UnavailableError(Error):
    """Nothing here can serve the call. The communicator stays usable."""


class OutOfMemoryError(Error, MemoryError):
    """Host, shared, pinned or device memory ran out."""


class Fault(Error):
    """It ends the communicator, and the job too unless GPUCOLL_ON_FAULT=return."""


class MismatchError(Fault):
    """The ranks made different calls."""


class PeerError(Fault):
    """Another rank failed or left."""


class TimedOutError(Fault, TimeoutError):
    """A wait passed the communicator's limit."""


class PlatformError(Error):
    """The operating system, MPI, CUDA or NCCL reported an error."""


BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: UnavailableError,
    3: OutOfMemoryError,
    4: MismatchError,
    5: PeerError,
    6: TimedOutError,
    7: PlatformError,
}
