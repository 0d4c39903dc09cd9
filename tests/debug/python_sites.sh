#!/bin/bash
# The Python package gives the library the script's line. TEST_PYTHONS names more interpreters to try.
# shellcheck source=tests/debug/common.sh
. "${top_srcdir:?}/tests/debug/common.sh"

python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' || skip "there is no Python 3.9 or later"

read -ra others <<<"${TEST_PYTHONS:-}"
for python in python3 "${others[@]}"; do
    run GPUCOLL_DEVICE=none PYTHONPATH="$top_srcdir/bindings/python" PATH="$top_builddir/launcher:$PATH" \
        "$python" -B "$here/python_sites.py"
    says_only passed
done
