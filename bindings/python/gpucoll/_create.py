"""The ways to make a communicator."""

from __future__ import annotations

import ctypes
import importlib
from ctypes import byref
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ._communicator import Communicator
from ._errors import ArgumentError, Error
from ._library import ID_BYTES, ON_FAULT, UNSET, Config, api, c_int, c_text
from ._torch import eager

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Settings(TypedDict, total=False):
    """The fields of gpucoll_config_t. One that is given wins over the environment."""

    device: int | Literal["none"] | None
    backends: str | None
    reproducible: bool | None
    timeout: float | None
    name: str | None
    on_fault: Literal["abort", "return"] | None


def _device(device: object) -> int:
    return -1 if device == "none" else c_int(device, "device")


def _on_fault(on_fault: str) -> int:
    if on_fault not in ON_FAULT:
        raise ArgumentError(f'on_fault is {on_fault!r}.\nPass "abort" or "return".')
    return ON_FAULT[on_fault]


def _config(settings: Settings) -> Config:
    if unknown := sorted(settings.keys() - Settings.__annotations__.keys()):
        known = ", ".join(Settings.__annotations__)
        raise TypeError(f"{unknown[0]} is no option.\nPass any of {known}.")
    config = Config(ctypes.sizeof(Config), UNSET, None, UNSET, UNSET, None, UNSET)
    if (device := settings.get("device")) is not None:
        config.device = _device(device)
    if (backends := settings.get("backends")) is not None:
        config.backends = c_text(backends, "backends")
    if (reproducible := settings.get("reproducible")) is not None:
        config.reproducible = bool(reproducible)
    if (timeout := settings.get("timeout")) is not None:
        config.timeout = timeout
    if (name := settings.get("name")) is not None:
        config.name = c_text(name, "name")
    if (on_fault := settings.get("on_fault")) is not None:
        config.on_fault = _on_fault(on_fault)
    return config


@eager
def init() -> Communicator:
    """The communicator of all ranks. Under MPI, it starts that unless the program has."""
    world = ctypes.c_void_p()
    api.init(byref(world))
    return Communicator(world, is_world=True)


@eager
def from_mpi(comm: Any, **settings: Unpack[Settings]) -> Communicator:
    """A communicator with the ranks of one of mpi4py. Collective."""
    if not hasattr(comm, "py2f"):
        raise TypeError(f"comm is a {type(comm).__name__}.\nPass one of mpi4py.")
    config = _config(settings)
    mpi = importlib.import_module("mpi4py.MPI")
    if not mpi.Is_initialized() or mpi.Is_finalized():
        raise ArgumentError("from_mpi: MPI is not running.\nCall it after MPI.Init().")
    made = ctypes.c_void_p()
    try:
        api.comm_from_handle(comm.py2f(), byref(config), byref(made))
    except ArgumentError as error:
        if "MPI is not running" not in str(error):
            raise
        raise ArgumentError(
            "from_mpi: mpi4py and gpucoll use different MPI libraries.\n"
            "Build both for the same one."
        ) from None
    return Communicator(made)


@eager
def get_id() -> bytes:
    """An id for one from_id(). This process must live until all ranks have joined."""
    made = ctypes.create_string_buffer(ID_BYTES)
    api.get_id(made)
    return made.raw


def _join(id: bytes, rank: int, size: int, config: Config) -> Communicator:
    made = ctypes.c_void_p()
    place = c_int(rank, "rank"), c_int(size, "size")
    api.comm_from_id(id, *place, byref(config), byref(made))
    return Communicator(made)


@eager
def from_id(
    id: bytes, rank: int, size: int, **settings: Unpack[Settings]
) -> Communicator:
    """A communicator of the `size` processes that pass one id of get_id(). Collective."""
    if not isinstance(id, (bytes, bytearray, memoryview)):
        raise TypeError(f"id is a {type(id).__name__}.\nPass the bytes of get_id().")
    if len(id := bytes(id)) != ID_BYTES:
        raise ArgumentError(
            f"id has {len(id)} bytes.\nPass all {ID_BYTES} of get_id()."
        )
    return _join(id, rank, size, _config(settings))


@eager
def from_torch(group: Any = None, **settings: Unpack[Settings]) -> Communicator:
    """A communicator with the ranks of a torch.distributed group. Collective.

    None stands for the default group.
    """
    distributed = importlib.import_module("torch.distributed")
    if not distributed.is_initialized():
        raise ArgumentError(
            "from_torch: torch.distributed is not running.\n"
            "Call it after torch.distributed.init_process_group()."
        )
    rank = distributed.get_rank(group)
    if rank < 0:
        raise ArgumentError(
            "from_torch: this rank is not in the group.\nCall it on its members only."
        )
    size = distributed.get_world_size(group)
    # If a rank fails, the others must hear of it rather than wait.
    offer: bytes | Exception
    try:
        config = _config(settings)
        offer = get_id() if rank == 0 else b""
    except (Error, TypeError, ValueError) as error:
        offer = error
    offers: list[Any] = [None] * size
    distributed.all_gather_object(offers, offer, group=group)
    for failure in (offer, *offers):
        if isinstance(failure, Exception):
            raise failure
    return _join(offers[0], rank, size, config)
