#!/bin/bash
# Spin finds no bad read and no deadlock in the peer kernels' protocols, and finds one in each broken variant.
# MODEL_THOROUGH=1 adds longer sequences of calls.
# shellcheck source=tests/kernels/common.sh
. "${top_srcdir:?}/tests/kernels/common.sh"

command -v spin >/dev/null || skip 'the model checker spin is not installed'
cd "$work"

# constant NAME: its value in the kernels.
constant() {
    sed -n "s/.*\b$1 = \([0-9][0-9]*\)\b.*/\1/p" "$kernels"/peer_{state,steps}.h | grep .
}

sizes=("-DSTAGES=$(constant GC_PEER_STAGES)" "-DLAG=$(constant LAG)" "-DDEPTH=$(constant GC_PEER_SLOTS)")

# build MODEL RANKS [LANES]: the verifier for the checks that follow.
build() {
    model=$top_srcdir/tests/kernels/model/$1.pml
    succeeds spin "-DRANKS=$2" "-DLANES=${3:-1}" "${sizes[@]}" -a "$model"
    # shellcheck disable=SC2086 # CC may have arguments
    succeeds ${CC:-cc} -O1 -w -DSAFETY -DNOFAIR -DMEMLIM=4096 -o verifier pan.c
}

explore() {
    succeeds env FAULT=0 PARKS=0 "$@" ./verifier -n -m10000 -w21
    never_says 'search depth too small|reached -DMEMLIM|out of memory'
}

# holds SETTING...: in every state.
holds() {
    explore "$@"
    says 'errors: 0$' 1
    never_says 'Search not completed'
}

# breaks HOW SETTING...
breaks() {
    explore "${@:2}"
    says "^pan:1: .*($1)" 1
}

# catches FAULT HOW SETTING...
catches() {
    breaks "$2" "${@:3}" "FAULT=$(sed -n "s/^#define $1 //p" "$model")"
}

thoroughly() {
    [[ -z ${MODEL_THOROUGH:-} ]] || holds "$@"
}

stale_word='assertion violated .landed'
stale_slot='assertion violated .*slots.*piece'
overwritten='assertion violated .slots.*readers==0'
deadlock='invalid end state'
# Gates, packets and direct calls are short enough to go round all the flags. The second adds the steps.
short=LAST_PROTOCOL=2 all=LAST_PROTOCOL=4

build collectives 2 2
holds $all CALLS=2
holds $short CALLS=2 PARKS=1
thoroughly $all CALLS=2 PARKS=1
thoroughly $short CALLS=14

build collectives 3
holds $all CALLS=3
holds $all CALLS=1 PARKS=1
holds $short CALLS=14
thoroughly $all CALLS=3 PARKS=1
catches NO_FENCE "$stale_slot" $all CALLS=1
catches ONE_HALF "$deadlock" $short CALLS=2
catches FEWER_STAGES "$overwritten" $all CALLS=1
catches NO_CLEANING "$stale_word" $short CALLS=5
catches NO_HEADER_CLEANING "$stale_word" $short CALLS=5
catches NO_RESET "$stale_slot" $all CALLS=2
catches NO_HEADER_WAIT "assertion violated|$deadlock" $all CALLS=2
catches NO_DIRECT_WAIT "$stale_slot" $short CALLS=1
catches REPEATS_WORK 'assertion violated' $all CALLS=1 PARKS=1

for ranks in 2 3; do
    build messages $ranks
    holds CALLS=2 PIECES=5 PARKS=1
    thoroughly CALLS=3 PIECES=6 PARKS=2
    catches NO_FENCE "$stale_slot" CALLS=1 PIECES=1
    catches NO_CREDIT "$overwritten" CALLS=2 PIECES=5
    catches EXTRA_CREDIT "$overwritten" CALLS=2 PIECES=5
    catches FORGETS_START "$stale_slot|$deadlock" CALLS=1 PIECES=2 PARKS=1
    catches STARTS_AT_ZERO "$stale_slot" CALLS=1 PIECES=1
done

for ranks in 2 3; do
    build lanes $ranks $((5 - ranks))
    spare=MULTIPROCESSORS=$((ranks + 1))
    holds $spare CALLS=2
    thoroughly MULTIPROCESSORS=6 CALLS=3
    catches NO_FENCE 'in_flight' $spare CALLS=1
    catches NO_PARKING 'blocks_left' $spare CALLS=1
    catches NO_RESET 'steps' $spare CALLS=2
    catches IGNORES_ABORT 'blocks_left' $spare CALLS=1
    # A first block waits for its rank's other blocks to start, so the first blocks must not fill the GPU.
    breaks 'blocks_left' MULTIPROCESSORS=$ranks CALLS=1
done
