#!/bin/bash
# The main thread's stack shows the program's frames and the call that it is in. Nothing makes the reader hang.
# shellcheck source=tests/debug/common.sh
. "${top_srcdir:?}/tests/debug/common.sh"

run cc -D_GNU_SOURCE -O0 -g "$here/stuck.c" "${probe[@]}" -o stuck

for way in sleep handlers; do
    stack_of ./stuck "$way"
    says_times 1 'sleep (libc'
    [[ $(sed 1,2d <<<"$output") == "rest ($(line_of stuck.c rest))
descend ($(line_of stuck.c bottom))
main ($(line_of stuck.c main))
]" ]] || fail "the frames are wrong"
done

stack_of ./stuck deep
says_times 10 'descend ('

stack_of ./stuck sleep 50
says 'sleep (libc' "rest ($(line_of stuck.c rest))"
never_says desc

run ./stuck blocked
says_only $'[\n]'

for way in loader malloc; do
    run ./stuck "$way"
    says ']'
done
