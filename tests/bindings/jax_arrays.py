"""Usage: gpurun -np N python3 jax_arrays.py numpy|cupy

JAX's arrays are read once they are finished, into arrays of that framework, and are
never written.
"""

import contextlib
import sys

import frameworks
import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_array_equal, assert_raises_regex
from runner import run_tests

import gpucoll

comm = gpucoll.init()
comm.prepare()
f = frameworks.BY_NAME[sys.argv[1]]()
COUNT, SIDE = 4096, 4096 if f.on_gpu else 256


@jax.jit
def late(value):
    """An array full of a value above 1, which takes a while to find."""
    start = jnp.full((SIDE, SIDE), value)
    slow = jax.lax.fori_loop(0, 8, lambda _, m: jnp.sin(m @ m), start)
    return jnp.full(COUNT, jnp.maximum(value, slow.max()))


def test_an_unfinished_array_is_waited_for_and_kept():
    value = 2.0
    for scope in (
        contextlib.nullcontext,
        getattr(f, "new_stream", contextlib.nullcontext),
    ):
        for form in 2 * frameworks.FORMS:
            with scope():
                recv = f.put(np.zeros(COUNT, "float32"))
                form(comm, comm.allreduce, late(value := value + 1), recv)
                jnp.full(COUNT, -1.0)  # it would take the memory of a dropped array
                assert_array_equal(f.get(recv), value * comm.size)


def test_every_type_is_read_and_none_is_written():
    def refused(*call):
        assert_raises_regex(gpucoll.ArgumentError, "read-only", *call)

    for dtype in "float32", "int8", "bool", "bfloat16", "float8_e4m3fn":
        x = jnp.ones(8, dtype)
        refused(comm.broadcast, x)
        refused(comm.allgather, x[: 8 // comm.size], x)
        refused(comm.recv, x, None)
        recv = f.put(np.zeros(x.nbytes, "uint8"))
        comm.broadcast(x, recv, dtype="uint8")
        assert_array_equal(f.get(recv), np.asarray(x).view("uint8"))


def test_exact_sums_read_it():
    x = jnp.array([[2.0**100, 3, -(2.0**100)], [1, 2, 4]])
    comm.exact_sum(x, results := f.put(np.zeros(2, "float32")))
    assert_array_equal(f.get(results), [3 * comm.size, 7 * comm.size])
    comm.exact_dot(late(2.0), late(3.0), total := f.put(np.zeros(1, "float32")))
    assert_array_equal(f.get(total), 6 * COUNT * comm.size)
    assert_raises_regex(gpucoll.ArgumentError, "read-only", comm.exact_sum, x, x)


def test_a_traced_array_is_refused():
    traced = jax.jit(comm.allreduce)
    assert_raises_regex(gpucoll.ArgumentError, "outside jax.jit", traced, jnp.ones(2))


sys.exit(1 if run_tests(globals(), "jax", comm, 0 if f.on_gpu else gpucoll.HOST) else 0)
