"""An mpi4py program that passes device buffers. It calls the CUDA driver itself, so it also runs on the mock."""

from array import array
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p

from mpi4py import MPI

COUNT, TAG, BLANK = 1000, 3, -1
driver = CDLL("libcuda.so.1")
world = MPI.COMM_WORLD
following, previous = (world.rank + 1) % world.size, (world.rank - 1) % world.size


def cuda(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


def start_cuda():
    gpus, context = c_int(), c_void_p()
    cuda("cuInit", 0)
    cuda("cuDeviceGetCount", byref(gpus))
    cuda("cuDevicePrimaryCtxRetain", byref(context), world.rank % gpus.value)
    cuda("cuCtxSetCurrent", context)


def address_of(host):
    return c_void_p(host.buffer_info()[0])


class DeviceArray:
    def __init__(self):
        self.address, self.bytes = c_void_p(), c_size_t(4 * COUNT)
        cuda("cuMemAlloc_v2", byref(self.address), self.bytes)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (COUNT,),
            "typestr": "<i4",
            "data": (self.address.value, False),
        }

    def write(self, values):
        host = array("i", values)
        cuda("cuMemcpyHtoD_v2", self.address, address_of(host), self.bytes)
        # A copy from pageable memory may return before the data has arrived.
        cuda("cuCtxSynchronize")

    def read(self):
        host = array("i", [0] * COUNT)
        cuda("cuMemcpyDtoH_v2", address_of(host), self.address, self.bytes)
        return host.tolist()


def numbers(owner, step):
    return [100_000 * step + COUNT * owner + i for i in range(COUNT)]


def prepare(step):
    send.write(numbers(world.rank, step))
    recv.write([BLANK] * COUNT)


def check_message(step, status):
    assert (status.source, status.tag) == (previous, TAG)
    assert status.Get_count(MPI.INT) == COUNT
    assert recv.read() == numbers(previous, step)


def blocking():
    status = MPI.Status()
    prepare(1)
    world.Sendrecv(send, following, TAG, recv, MPI.ANY_SOURCE, TAG, status)
    check_message(1, status)


def nonblocking():
    statuses = []
    prepare(2)
    requests = [world.Irecv(recv, previous, TAG), world.Isend(send, following, TAG)]
    MPI.Request.Waitall(requests, statuses)
    check_message(2, statuses[0])


def persistent():
    statuses = []
    requests = [
        world.Recv_init(recv, previous, TAG),
        world.Send_init(send, following, TAG),
    ]
    for step in 3, 4:
        prepare(step)
        MPI.Prequest.Startall(requests)
        MPI.Request.Waitall(requests, statuses)
        check_message(step, statuses[0])
    for request in requests:
        request.Free()


def strided():
    even = MPI.INT.Create_vector(COUNT // 2, 1, 2).Commit()
    prepare(5)
    world.Sendrecv([send, 1, even], following, TAG, [recv, 1, even], previous, TAG)
    even.Free()
    expected = [BLANK] * COUNT
    expected[::2] = numbers(previous, 5)[::2]
    assert recv.read() == expected


def reduction():
    prepare(6)
    world.Iallreduce(send, recv, MPI.MAX).Wait()
    assert recv.read() == numbers(world.size - 1, 6)
    world.Iallreduce(MPI.IN_PLACE, send, MPI.MIN).Wait()
    assert send.read() == numbers(0, 6)


start_cuda()
send, recv = DeviceArray(), DeviceArray()
blocking()
nonblocking()
persistent()
strided()
reduction()
print(f"rank {world.rank} passed\n", end="")
