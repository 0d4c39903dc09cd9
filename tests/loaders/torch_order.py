#!/usr/bin/env python3
"""Show that gpucoll and the real PyTorch share a process, whichever loads first.

Usage: torch_order.py PATH/libgpucoll.so [gpurun -np N]

Each order is a job of its own. Several ranks pose as separate hosts, so one GPU
is enough. With no GPU, the loading is still checked, and the exit status is 77,
since no collective ran.
"""

import ctypes
import importlib
import json
import os
import subprocess
import sys
import tempfile
from typing import Any

FLOAT32, SUM, MEMORY_DEVICE = 10, 0, 2
COUNT = 1000
RANK, RANKS = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))
INPUT = [i + RANK for i in range(COUNT)]
TOTAL = [i * RANKS + sum(range(RANKS)) for i in range(COUNT)]


class Gpucoll:
    """The library, with its NCCL loaded."""

    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)
        self.library.gpucoll_last_error.restype = ctypes.c_char_p
        self.comm = ctypes.c_void_p()
        file, version = ctypes.c_char_p(), ctypes.c_char_p()
        self.call("library", b"nccl", ctypes.byref(file), ctypes.byref(version))
        self.nccl = describe(file.value or b"", (version.value or b"").decode())

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"gpucoll_{name}")(*arguments) != 0:
            sys.exit(f"gpucoll_{name}: {self.library.gpucoll_last_error().decode()}")

    def has_gpu(self) -> bool:
        return bool(self.library.gpucoll_backend_available(b"nccl") == 0)

    def all_reduce(self) -> None:
        if not self.comm:
            self.call("init", ctypes.byref(self.comm))
        comm = self.comm
        data = (ctypes.c_float * COUNT)(*INPUT)
        result = (ctypes.c_float * COUNT)()
        size = ctypes.c_size_t(ctypes.sizeof(data))
        count = ctypes.c_size_t(COUNT)
        send, recv, route = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
        for buffer in send, recv:
            self.call("alloc", comm, size, MEMORY_DEVICE, ctypes.byref(buffer))
        self.call("copy", comm, send, data, size, None)
        self.call("allreduce", send, recv, count, FLOAT32, SUM, comm, None, None)
        self.call("copy", comm, result, recv, size, None)
        self.call("sync", comm, None)
        self.call("comm_route", comm, 0, FLOAT32, SUM, None, ctypes.byref(route))
        if RANKS > 1:
            require(route.value == b"nccl", f"gpucoll's route is {route.value!r}")
        require(list(result) == TOTAL, "gpucoll's all-reduce is wrong")

    def close(self) -> None:
        if self.comm:
            self.call("finalize")


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"FAIL: {complaint}")


def describe(path: bytes, version: str) -> str:
    return f"NCCL {version} at {os.path.realpath(os.fsdecode(path))}"


def torch_nccl(torch: Any) -> str:
    """The NCCL that PyTorch's own library is bound to."""
    folder = os.path.dirname(torch.__file__)
    get_version = ctypes.CDLL(f"{folder}/lib/libtorch_cuda.so").ncclGetVersion
    code = ctypes.c_int()
    get_version(ctypes.byref(code))
    found = (ctypes.c_char_p * 4)()  # a Dl_info, which starts with the file's name
    ctypes.CDLL(None).dladdr(get_version, found)
    version = f"{code.value // 10000}.{code.value // 100 % 100}.{code.value % 100}"
    return describe(found[0] or b"", version)


def torch_all_reduce(torch: Any, store: str) -> None:
    dist = torch.distributed
    torch.cuda.set_device(RANK % torch.cuda.device_count())
    dist.init_process_group("nccl", f"file://{store}", rank=RANK, world_size=RANKS)
    data = torch.tensor(INPUT, dtype=torch.float32, device="cuda")
    dist.all_reduce(data)
    require(data.tolist() == TOTAL, "PyTorch's all-reduce is wrong")
    dist.destroy_process_group()


def run_order(path: str, order: str, store: str) -> dict[str, object]:
    os.environ["NCCL_HOSTID"] = f"host{RANK}"
    gpucoll = Gpucoll(path) if order == "gpucoll first" else None
    if gpucoll and gpucoll.has_gpu():
        gpucoll.all_reduce()
    torch = importlib.import_module("torch")
    if order == "torch alone":
        return {"torch": torch_nccl(torch)}
    gpucoll = gpucoll or Gpucoll(path)
    ran = gpucoll.has_gpu()
    if ran:
        torch_all_reduce(torch, store)
        gpucoll.all_reduce()
    gpucoll.close()
    return {"torch": torch_nccl(torch), "gpucoll": gpucoll.nccl, "collectives ran": ran}


def spawn(launcher: list[str], path: str, order: str) -> Any:
    """Run one order, and return what rank 0 saw."""
    settings = {
        "GPUCOLL_BACKENDS": "nccl",
        "GPUCOLL_TIMEOUT": "60",
        "NCCL_SOCKET_IFNAME": "lo",
        "NCCL_IB_DISABLE": "1",
    }
    print(order, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        command = [*launcher, sys.executable, __file__, "--rank", path, order, folder]
        status = subprocess.call(command, env=os.environ | settings, timeout=120)
        require(status == 0, f"{order}: exit status {status}")
        with open(f"{folder}/0.json") as file:
            seen = json.load(file)
    for key, value in seen.items():
        print(f"  {key}: {value}", flush=True)
    return seen


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["--rank"]:
        _, path, order, folder = arguments
        seen = run_order(path, order, f"{folder}/store")
        with open(f"{folder}/{RANK}.json", "w") as file:
            json.dump(seen, file)
        return 0
    if not arguments or not os.path.isfile(arguments[0]):
        print(__doc__, file=sys.stderr)
        return 2
    path, launcher = os.path.abspath(arguments[0]), arguments[1:]
    own = spawn([], path, "torch alone")["torch"]
    before = spawn(launcher, path, "torch first")
    after = spawn(launcher, path, "gpucoll first")
    require(before["torch"] == after["torch"] == own, "PyTorch lost its own NCCL")
    if not os.environ.get("GPUCOLL_NCCL_LIBRARY"):
        require(before["gpucoll"] == own, "gpucoll did not take PyTorch's NCCL")
    if after["gpucoll"] == own:
        print("gpucoll found the same file. GPUCOLL_NCCL_LIBRARY can name another.")
    if not (before["collectives ran"] and after["collectives ran"]):
        print("SKIP: both orders load, but there is no GPU for the collectives")
        return 77
    print("PASS")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
