#!/bin/bash
# Placement on the real machines whose hwloc exports and expected.json are in the folder TEST_TOPOLOGIES.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

[[ -f ${TEST_TOPOLOGIES-}/expected.json ]] || skip "TEST_TOPOLOGIES names no folder of machines"
command -v python3 >/dev/null || skip "there is no python3"
python3 "$top_srcdir/tests/launcher/machines.py" "${gpurun[0]}" "$TEST_TOPOLOGIES"
