"""The kinds of array that the tests use. Each is made from, and read as, one of NumPy.

On a GPU, new_stream() makes a stream current, put_late() gives an array its values only
after slow work on the current stream, and capture() returns what replays a graph.
"""

import contextlib
import ctypes
import math
import weakref

import numpy as np


def plain(comm, call, *arrays, **options):
    call(*arrays, **options)


def with_request(comm, call, *arrays, **options):
    call(*arrays, async_op=True, **options).stream_wait()


def in_group(comm, call, *arrays, **options):
    with comm.group():
        call(*arrays, **options)


def in_group_with_request(comm, call, *arrays, **options):
    with comm.group(async_op=True) as request:
        call(*arrays, **options)
    request.stream_wait()


FORMS = plain, with_request, in_group, in_group_with_request
"""The ways to make a call, after each of which later work sees its result."""


class NumPy:
    on_gpu = False
    put = staticmethod(np.array)
    get = staticmethod(np.array)

    def transpose(self, array, axes):
        return array.transpose(axes)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__

    def __setitem__(self, index, value):
        self.array[index] = value


class DLPack(NumPy):
    """The arrays of another framework, with every other protocol hidden."""

    def __init__(self, inner):
        self.inner, self.on_gpu = inner, inner.on_gpu

    def put(self, values):
        return OnlyDLPack(self.inner.put(values))

    def get(self, array):
        if self.on_gpu:
            self.wait_for_stream_0()
        return self.inner.get(array.array)

    def transpose(self, array, axes):
        return OnlyDLPack(self.inner.transpose(array.array, axes))

    def wait_for_stream_0(self):
        assert ctypes.CDLL("libcuda.so.1").cuStreamSynchronize(None) == 0

    def new_stream(self):
        return self.inner.new_stream()

    def put_late(self, values):
        return OnlyDLPack(self.inner.put_late(values))


class CuPy(NumPy):
    on_gpu = True

    def __init__(self):
        import cupy

        self.cupy, self.put, self.get = cupy, cupy.array, cupy.asnumpy
        self.spin = cupy.RawKernel(
            'extern "C" __global__ void spin() {'
            " for (long long t = clock64(); clock64() - t < 50000000;); }",
            "spin",
        )

    def new_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def capture(self, work):
        stream = self.cupy.cuda.get_current_stream()
        stream.begin_capture()
        work()
        graph = stream.end_capture()
        return lambda: graph.launch(stream)

    def put_late(self, values):
        source, array = self.put(values), self.put(np.zeros_like(values))
        self.spin((1,), (1,), ())
        array.data.copy_from_device_async(
            source.data, source.nbytes, self.cupy.cuda.get_current_stream()
        )
        return array


class Torch(NumPy):
    device = "cpu"

    def __init__(self):
        import torch

        self.torch = torch

    def put(self, values):
        return self.torch.from_numpy(np.array(values)).to(self.device)

    def get(self, array):
        return array.cpu().numpy()

    def transpose(self, array, axes):
        return array.permute(axes)


class TorchOnGpu(Torch):
    device, on_gpu = "cuda", True

    @contextlib.contextmanager
    def new_stream(self):
        with self.torch.cuda.stream(stream := self.torch.cuda.Stream()):
            yield stream

    def capture(self, work):
        with self.torch.cuda.graph(graph := self.torch.cuda.CUDAGraph()):
            work()
        return graph.replay

    def put_late(self, values):
        source, array = self.put(values), self.put(np.zeros_like(values))
        self.torch.cuda._sleep(50000000)
        return array.copy_(source)


class DriverArray:
    def __init__(self, framework, values):
        self.framework, self.shape, self.dtype = framework, values.shape, values.dtype
        self.nbytes = ctypes.c_size_t(math.prod(values.shape) * values.itemsize)
        self.address, self.axes = ctypes.c_void_p(), range(values.ndim)
        self.strides = values.strides
        if self.nbytes:
            framework.call("cuMemAlloc_v2", ctypes.byref(self.address), self.nbytes)

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "shape": tuple(self.shape[axis] for axis in self.axes),
            "strides": tuple(self.strides[axis] for axis in self.axes),
            "typestr": self.dtype.str,
            "data": (self.address.value or 0, False),
            "stream": self.framework.stream.value or 1,
        }


class Driver(NumPy):
    """A framework on the bare CUDA driver, which may be the mock."""

    on_gpu = True

    def __init__(self):
        self.driver, self.stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()

    def call(self, name, *arguments):
        assert getattr(self.driver, name)(*arguments) == 0, name

    def copy(self, name, to, source, nbytes):
        if nbytes:
            self.call(name, to, source, nbytes, self.stream)
            self.call("cuStreamSynchronize", self.stream)

    def put(self, values):
        values = np.array(values)
        array = DriverArray(self, values)
        self.copy("cuMemcpyHtoDAsync_v2", array.address, values.ctypes, array.nbytes)
        return array

    def get(self, array):
        values = np.empty(array.shape, array.dtype)
        self.copy("cuMemcpyDtoHAsync_v2", values.ctypes, array.address, array.nbytes)
        return values.transpose(array.axes)

    def transpose(self, array, axes):
        array.axes = axes
        return array

    @contextlib.contextmanager
    def new_stream(self):
        self.call("cuStreamCreate", ctypes.byref(self.stream), 1)
        yield self.stream.value
        self.stream = ctypes.c_void_p()

    def capture(self, work):
        graph, ready = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuStreamBeginCapture_v2", self.stream, 0)
        work()
        self.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        flags = ctypes.c_uint64()
        self.call("cuGraphInstantiateWithFlags", ctypes.byref(ready), graph, flags)
        self.call("cuGraphDestroy", graph)

        def replay():
            self.call("cuGraphLaunch", ready, self.stream)

        weakref.finalize(replay, self.call, "cuGraphExecDestroy", ready)
        return replay

    def put_late(self, values):
        """The mock has the benchmark's kernel, which sleeps for so many ns."""
        source, array = self.put(values), self.put(np.zeros_like(values))
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        ptx = b".version 7.0 .entry bench_delay("
        self.call("cuModuleLoadData", ctypes.byref(module), ptx)
        self.call("cuModuleGetFunction", ctypes.byref(kernel), module, b"bench_delay")
        delay = ctypes.pointer(ctypes.pointer(ctypes.c_uint64(30000000)))
        self.call("cuLaunchKernel", kernel, *[1] * 6, 0, self.stream, delay, None)
        late = array.address, source.address, array.nbytes, self.stream
        self.call("cuMemcpyDtoDAsync_v2", *late)
        return array


BY_NAME = {
    "numpy": NumPy,
    "numpy-dlpack": lambda: DLPack(NumPy()),
    "mock": Driver,
    "cupy": CuPy,
    "cupy-dlpack": lambda: DLPack(CuPy()),
    "torch": TorchOnGpu,
    "torch-dlpack": lambda: DLPack(TorchOnGpu()),
    "torch-cpu": Torch,
    "torch-cpu-dlpack": lambda: DLPack(Torch()),
}
