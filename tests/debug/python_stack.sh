#!/bin/bash
# Python's frames stand in place of the interpreter's. TEST_PYTHONS names more interpreters to try.
# shellcheck source=tests/debug/common.sh
. "${top_srcdir:?}/tests/debug/common.sh"

command -v python3 >/dev/null || skip "there is no python3"

mkdir site-packages
cat >site-packages/framework.py <<'END'
def descend(depth, then):
    return descend(depth - 1, then) if depth else then()
END
# Calls through PyDLL keep the GIL, so the reader can have it only once the main thread is in its last call.
cat >train.py <<'END'
import ctypes, sys, threading, framework
probe, libc = ctypes.PyDLL(sys.argv[1]), getattr(ctypes, sys.argv[2])("libc.so.6")
threading.Thread(target=libc.getpid if sys.argv[2] == "PyDLL" else libc.pause, daemon=True).start()
def step():
    probe.probe_stack(4000); libc.sleep(600)
def epoch():
    framework.descend(30, step)
epoch()
END

read -ra others <<<"${TEST_PYTHONS:-}"
for python in python3 "${others[@]}"; do
    stack_of PYTHONPATH=site-packages "$python" train.py "$probe_library" CDLL
    says 'sleep (libc' 'step (train.py:5)' 'descend (framework.py:2)' 'epoch (train.py:7)' '<module> (train.py:8)'
    never_says PyEval
    (($(wc -l <<<"$output") == 14)) || fail "there are not 12 frames"

    run PYTHONPATH=site-packages "$python" train.py "$probe_library" PyDLL
    says ']'
    never_says train.py
done
