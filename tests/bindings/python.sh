#!/bin/bash
# The Python package installs with pip, finds the library beside gpurun, and works on the host and on the mock.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

[[ -z $SANITIZER_FLAGS ]] || skip "Python is not built with the sanitizers"
python3 -c 'import numpy, mpi4py, setuptools.command.bdist_wheel' ||
    skip "Python lacks numpy, mpi4py or setuptools 70.1, which scripts/test installs"
[[ $(python3 -c 'from mpi4py import MPI; print(MPI.get_vendor()[0].lower().replace(" ", ""))') == "$GC_MPI_FAMILY" ]] ||
    skip "mpi4py uses another MPI"

here=$top_srcdir/tests/bindings
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

# pip writes in the folder that it builds from.
mkdir "$work/source"
(cd "$top_srcdir" && cp -r --no-preserve=mode --parents pyproject.toml docs/python.md bindings/python \
    packaging/gpucoll_build "$work/source")
succeeds python3 -m pip install --no-index --no-build-isolation --no-cache-dir --config-settings library=external \
    --target "$work/site" "$work/source"
[[ -f $work/site/gpucoll/py.typed ]] || fail "the package does not say that it is typed"
export PYTHONPATH=$work/site PYTHONDONTWRITEBYTECODE=1 PATH=$top_builddir/launcher:$PATH

succeeds python3 -c 'import gpucoll, importlib.metadata as m; assert gpucoll.version() == m.version("gpucoll")'

succeeds "$gpurun" -np 3 python3 "$here/calls.py" numpy numpy-dlpack
says '^numpy(-dlpack)?: [0-9]+ passed on shm;' 6

GPUCOLL_ON_FAULT='return' succeeds "$gpurun" -np 2 python3 "$here/manners.py"
says '^[0-9]+ passed$' 2

# Ranks whose elements lie in different orders are told so, however they make the call.
for call in 'comm.allreduce(x)' 'comm.broadcast(x, async_op=True).wait()' \
    'with comm.group(): comm.allreduce(x); comm.allreduce(x.copy())'; do
    fails "$gpurun" -np 2 python3 -c "
import gpucoll, numpy
comm = gpucoll.init()
x = numpy.ones((3, 4), order='CF'[comm.rank])
$call"
    says 'ranks disagree'
    [[ $call == with* ]] || says 'differ in the layout of the array'
done

# A report names an exact sum, and the line that made it.
fails "$gpurun" -np 2 python3 -c '
import gpucoll, numpy
comm = gpucoll.init()
comm.exact_sum(numpy.ones((1 + comm.rank, 4)), numpy.ones(1 + comm.rank))'
says 'ranks disagree'
says 'exact_sum'
says '<string>:4'

# An exception on one rank ends the job, though the other waits for it.
fails "$gpurun" -np 2 python3 -c '
import gpucoll
with gpucoll.init() as comm:
    1 / comm.rank
    comm.barrier()'
says ZeroDivisionError

# So does an exit code, which is the job's, though a call is in flight and the other rank is out of the watchdog's sight.
fails "$gpurun" -np 2 python3 -c '
import gpucoll, signal, sys
comm = gpucoll.init()
comm.prepare()
if comm.rank:
    signal.pause()
comm.barrier(async_op=True)
sys.exit(3)'
((status == 3)) || fail "the exit code is $status, not 3"

# At a good exit, a call in flight completes, with an array that only its request holds.
succeeds "$gpurun" -np 2 python3 -c '
import gpucoll, time
comm = gpucoll.init()
comm.prepare()
if comm.rank:
    time.sleep(0.2)
    comm.broadcast(got := bytearray(1 << 22))
    assert got == b"x" * len(got)
else:
    comm.broadcast(bytearray(b"x" * (1 << 22)), async_op=True)'

on_mock 2
succeeds "$gpurun" -np 2 python3 "$here/calls.py" mock
says '^mock: [0-9]+ passed on nccl;' 2
