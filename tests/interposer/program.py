"""An mpi4py program, which loads MPI after it has started and leaves MPI_Finalize to its exit."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
numbers = array("d", [1, world.rank])
world.Allreduce(MPI.IN_PLACE, numbers, MPI.MAX)
assert numbers == array("d", [1, world.size - 1])

assert world.allgather("x" * world.rank) == ["x" * rank for rank in range(world.size)]
message = bytes(2_000_000)
assert world.bcast(message if world.rank == 1 else None, root=1) == message
world.Barrier()

try:
    world.Allreduce(MPI.IN_PLACE, numbers, MPI.BXOR)
except MPI.Exception as error:
    assert error.Get_error_class() == MPI.ERR_OP
else:
    raise AssertionError("MPI has no BXOR of doubles")
