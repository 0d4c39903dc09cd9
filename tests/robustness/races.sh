#!/bin/bash
# ThreadSanitizer finds no race in the shm protocol, and finds one once its releases or its acquires are relaxed.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

[[ -z ${SANITIZER_FLAGS:-} ]] || skip 'ThreadSanitizer cannot be combined with ASan'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
read -ra compile <<<"${CC:?} -std=gnu11 -g -O1 -fno-builtin -fsanitize=thread -pthread"
read -ra flags <<<"${GC_ROBUSTNESS_FLAGS:?}"
# Older runtimes cannot cope with the address randomisation of newer kernels.
start=(setarch -R)
"${start[@]}" true || start=()
if ! "${compile[@]}" -x c -o "$work/races" - <<<'int main(void) { return 0; }' || ! "${start[@]}" "$work/races"; then
    skip 'ThreadSanitizer does not work here'
fi

mapfile -t wraps < <(sed -n 's/^[a-z].*[ *]__wrap_\([a-z0-9_]*\)(.*/-Wl,--wrap=\1/p' "$top_srcdir/tests/robustness/races.c")
succeeds "${compile[@]}" -D_GNU_SOURCE -I"$top_srcdir" -I"$top_srcdir/include" -o "$work/races" "${wraps[@]}" \
    "$top_srcdir/tests/robustness/races.c" "$top_srcdir"/collectives/backends/shm/*.c \
    "$top_builddir/collectives/.libs/libcore.a" "${flags[@]}"

export TSAN_OPTIONS=halt_on_error=1
for ranks in 2 3 4; do
    succeeds "${start[@]}" "$work/races" $ranks
    says "calls on $ranks ranks" 1
done
for weakened in '2 weak-stores' '2 weak-loads' '3 weak-stores' '3 weak-loads'; do
    # shellcheck disable=SC2086 # two arguments
    fails "${start[@]}" "$work/races" $weakened
    says 'ThreadSanitizer: data race'
    says 'collectives/backends/shm/'
done
