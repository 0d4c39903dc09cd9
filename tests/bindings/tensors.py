"""Usage: gpurun -np N python3 tensors.py cpu|cuda

Calls work with PyTorch's autograd, its views and its compiler.
"""

import sys

import torch
from frameworks import FORMS
from numpy.testing import assert_raises_regex
from runner import needs, run_tests

import gpucoll

comm = gpucoll.init()
rank, size, device = comm.rank, comm.size, sys.argv[1]
before, after = (rank - 1) % size, (rank + 1) % size
STALE = "modified by an inplace operation"


def ones(*shape, **options):
    return torch.ones(shape or size, device=device, **options)


def holds(tensor, expected):
    assert (tensor == expected).all(), f"{tensor} is not {expected}"


WRITES = (
    comm.allreduce,
    comm.broadcast,
    comm.scan,
    comm.alltoall,
    lambda x, **how: comm.allgather(ones(1), x, **how),
    lambda x, **how: comm.allgatherv(ones(1), x, [1] * size, **how),
    lambda x, **how: comm.sendrecv(ones(), after, x, before, **how),
    lambda x, **how: comm.exact_sum(ones(size, 2), x, **how),
    lambda x, **how: comm.exact_dot(ones(size, 2), ones(size, 2), x, **how),
)


def test_a_saved_tensor_that_is_written_is_refused():
    for form in FORMS:
        for write in WRITES:
            factor = ones(2, size)
            loss = (ones(requires_grad=True) * factor).sum()
            form(comm, write, factor[1])
            assert_raises_regex(RuntimeError, STALE, loss.backward)


def test_so_is_one_saved_while_the_call_is_in_flight():
    weight, factor = ones(requires_grad=True), ones()
    request = comm.allreduce(factor, async_op=True)
    loss = (weight * factor).sum()
    request.wait()
    assert_raises_regex(RuntimeError, STALE, loss.backward)
    with comm.group():
        comm.allreduce(factor)
        loss = (weight * factor).sum()
    assert_raises_regex(RuntimeError, STALE, loss.backward)


def test_a_tensor_that_is_only_read_stays_valid():
    for form in FORMS:
        square = (weight := ones(requires_grad=True)) ** 2
        form(comm, comm.allreduce, weight, ones())
        square.sum().backward()
        holds(weight.grad, 2)


def test_a_leaf_is_written_as_an_optimizer_would():
    weight = ones(2, size, requires_grad=True)
    for part in weight, weight[0]:
        loss = (weight**2).sum()
        comm.allreduce(part)
        assert_raises_regex(RuntimeError, STALE, loss.backward)
    (weight**2).sum().backward()
    holds(weight.grad[1], 2 * size)


def test_no_gradient_reaches_a_false_history():
    for form in FORMS:
        for part in lambda y: y, lambda y: y[1:], lambda y: y.chunk(2)[0]:
            y = ones(4, requires_grad=True) * 2
            form(comm, comm.allreduce, part(y), op="prod")
            holds(y[1], 2**size)
            assert_raises_regex(RuntimeError, "no derivative", y.sum().backward)
    for write in comm.broadcast, comm.exscan, lambda y: comm.allreduce(ones(), y):
        write(y := ones(requires_grad=True) * 2)
        assert_raises_regex(RuntimeError, "no derivative", y.sum().backward)


def test_a_sum_in_place_has_the_gradient_of_an_addition():
    for form in FORMS:
        for write in comm.allreduce, comm.reduce, comm.scan:
            y = (weight := ones(requires_grad=True)) * 2
            form(comm, write, y)
            (y**2).sum().backward()
            holds(weight.grad, 4 * y)
    y = ones(requires_grad=True).exp()  # which saves its result
    comm.allreduce(y)
    assert_raises_regex(RuntimeError, STALE, y.sum().backward)


def test_the_remedies_give_a_gradient():
    class Sum(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            comm.allreduce(total := x.clone())
            return total

        backward = forward

    y = (weight := ones(requires_grad=True)) * 2
    with torch.no_grad():
        comm.allreduce(y, op="max")
    Sum.apply(y).sum().backward()
    holds(weight.grad, 2 * size)


def test_inference_tensors():
    with torch.inference_mode():
        comm.allreduce(x := ones())
    comm.allreduce(x, async_op=True).wait()
    holds(x, size * size)


def test_channels_last():
    values = torch.arange(48.0, device=device).reshape(2, 3, 2, 4)
    comm.allreduce(x := values.to(memory_format=torch.channels_last))
    holds(x, size * values)


def test_the_advice_for_a_lazy_view_works():
    z = ones(1) * (1 + 2j)
    for view, advice, expected in (
        (z.conj(), "resolve_conj", 1 - 2j),
        (z.conj().imag, "resolve_neg", -2),
    ):
        assert_raises_regex(gpucoll.ArgumentError, advice, comm.allreduce, view)
        comm.allreduce(resolved := getattr(view, advice)())
        holds(resolved, size * expected)


def step(x):
    y = x * 2
    comm.allreduce(y)
    request = comm.allreduce(y, z := torch.empty_like(y), async_op=True)
    x = x + 1
    request.stream_wait()
    with comm.group():
        comm.send(z, after)
        comm.recv(got := torch.empty_like(z), before)
    comm.barrier()
    return got + x


def test_compile():
    for backend in "eager", "aot_eager", "inductor":
        torch.compiler.reset()
        compiled = torch.compile(step, backend=backend)
        for value in 1, 2, 3:
            holds(compiled(ones() * value), 2 * value * size**2 + value + 1)


def test_a_trace_that_would_omit_the_call_is_refused():
    needs(hasattr(torch.jit, "trace"), "torch.jit.trace")
    trace = torch.jit.trace
    assert_raises_regex(gpucoll.ArgumentError, "torch.compile", trace, step, ones())


def test_other_transforms_that_would_miss_the_call_are_refused():
    from torch.fx.experimental.proxy_tensor import make_fx

    def total(x):
        return step(x).sum()

    for transformed in make_fx(step), torch.func.vmap(step), torch.func.grad(total):
        assert_raises_regex(gpucoll.ArgumentError, "outside", transformed, ones())
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(ones(), ones())
        assert_raises_regex(gpucoll.ArgumentError, "forward", comm.allreduce, dual)


def test_a_request_keeps_the_storage_of_a_tensor_that_gets_another():
    x = torch.ones(10_000_000, device=device)
    y = torch.empty_like(x)
    request = comm.allreduce(x, y, async_op=True)
    x.data = torch.zeros(1, device=device)
    request.wait()
    assert bool((y == size).all())


def test_compile_with_many_kinds_of_call():
    def write_all(x):
        for write in WRITES:
            write(x := x + 1)
        for dtype in torch.int8, torch.int32, torch.int64, torch.half, torch.double:
            comm.allreduce(x := x.to(dtype), op="max")
        return x

    holds(torch.compile(write_all, backend="aot_eager")(ones()), write_all(ones()))


stream = 0 if device == "cuda" else gpucoll.HOST
sys.exit(1 if run_tests(globals(), "tensors", comm, stream) else 0)
