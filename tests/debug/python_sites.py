"""Each call gives the library the line of this script that makes it."""

import ctypes
import os
import sys

import gpucoll
from gpucoll import _sites
from gpucoll._library import api

made, given = {}, []
create, set_site = api.site_create, api.comm_set_site


def note_creation(*place):
    site = create(*place)
    made[site] = place
    return site


def note_site(handle, site):
    given.append(made[ctypes.cast(site, ctypes.c_void_p).value])
    set_site(handle, site)


def check(_=None, calls=1):
    caller = sys._getframe(1)
    place = caller.f_code.co_name, os.path.abspath(__file__)
    expected = *map(str.encode, place), caller.f_lineno
    assert given == [expected] * calls, (given, expected)
    given.clear()


def main():
    comm, x = gpucoll.from_id(gpucoll.get_id(), 0, 1), bytearray(8)
    for _ in range(2):
        check(comm.allreduce(x))
        check(comm.allreduce(x, async_op=True).wait())
        check(comm.sendrecv(x, 0, bytearray(8), 0))
        check(comm.prepare())
        check(comm.dup().close(), calls=2)
        check(comm.split(0).close(), calls=2)

    # torch.compile puts a frame of its own between ours.
    compiler = {"__name__": "torch._dynamo.eval_frame"}
    exec("def call(method): method()", compiler)
    check(compiler["call"](comm.barrier))

    # Code that comes and goes neither fills the cache nor inherits another's site.
    _sites._MOST_INSTRUCTIONS = 10
    for number in range(100):
        exec(compile("comm.barrier()", f"<{number}>", "exec"), {"comm": comm})
        assert given.pop() == (b"<module>", b"<%d>" % number, 1)
    assert len(_sites._sites) <= 10
    check(comm.close())
    print("passed")


api.site_create, api.comm_set_site = note_creation, note_site
main()
