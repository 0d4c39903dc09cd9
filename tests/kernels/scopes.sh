#!/bin/bash
# The PTX of the peer kernels orders memory at system scope, and the check fails once it does not.
# shellcheck source=tests/kernels/common.sh
. "${top_srcdir:?}/tests/kernels/common.sh"

ptx=$top_builddir/collectives/reduce/gpu/kernels.ptx
[[ -f $ptx ]] || ptx=$kernels/shipped/kernels.ptx
[[ -f $ptx ]] || skip 'this build has no PTX, which takes clang'
check=$top_srcdir/tests/kernels/check-scopes

# refuses SED_SCRIPT REGEX LINES
refuses() {
    sed -E "$1" "$ptx" >"$work/altered.ptx"
    fails "$check" "$work/altered.ptx"
    says "${@:2}"
}

succeeds "$check" "$ptx"
says '^4 kernels are at system scope' 1

refuses 's/\.sys\b/.gpu/' 'fence.acq_rel.gpu .* not at system scope' 4
says 'ld.acquire.gpu.global.v2.u64 .* not at system scope' 4
says 'st.relaxed.gpu.global.u64 .* not at system scope' 4
refuses 's/ld\.acquire/ld.relaxed/' 'lacks . of ld.acquire.sys.global.v2' 4
refuses '/\.entry gc_peer_steps/,/fence/{/fence/d}' '^gc_peer_steps: lacks 1 of fence' 1
refuses 's/cvta\.shared/cvta.global/' 'atom.relaxed.cta.* not at system scope' 2
refuses '/^\.func .*copy_ragged.*\($/,/^\}/s/\bret;/membar.gl; ret;/' 'membar.gl in .*copy_ragged.* not at system scope'
