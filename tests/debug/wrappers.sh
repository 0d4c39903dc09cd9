#!/bin/bash
# The program's site is found above wrappers, whatever their frames are like.
# shellcheck source=tests/debug/common.sh
. "${top_srcdir:?}/tests/debug/common.sh"

for compiler in gcc clang; do
    has "$compiler" || continue
    for flags in -O0 -O2 '-O2 -fno-omit-frame-pointer' '-Os -fstack-protector-all'; do
        # shellcheck disable=SC2086 # several flags
        run "$compiler" $flags "-I$top_srcdir/include" "$here/wrappers.c" "${gpucoll[@]}" -o app
        run ./app
        says_only '0 of 480 are wrong'
    done
done
