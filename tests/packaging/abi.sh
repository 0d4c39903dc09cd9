#!/bin/bash
# Programs built for the stored binary interface still work, and the check tells an addition from a break.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

library=$top_builddir/.libs/libgpucoll.so
check=$top_srcdir/scripts/check-abi
[[ -z $SANITIZER_FLAGS ]] || skip "the sanitizers do not change the interface"
[[ $(uname -m) == x86_64 ]] || skip "the baseline is for x86-64"
[[ $(readelf --sections "$library") == *.debug_info* ]] || skip "the library has no debug information"
command -v abidiff >/dev/null || skip "there is no abidiff; install abigail-tools"

run "$check" "$library"

# edited SED_SCRIPT: a baseline from which the library differs in that way.
edited() {
    sed "$1" "$top_srcdir/packaging/libgpucoll.abi" >edited.abi
    refuse cmp "$top_srcdir/packaging/libgpucoll.abi" edited.abi
}

edited "/name='GPUCOLL_AVG'/d; /<elf-symbol name='gpucoll_version'/d; /decl name='gpucoll_version'/,/<.function-decl/d"
run "$check" "$library" edited.abi

edited "/name='GPUCOLL_AVG'/s/value='4'/value='99'/"
refuse "$check" "$library" edited.abi
says GPUCOLL_AVG 'breaks programs'

edited 's/gpucoll_barrier/gpucoll_fence/g'
refuse "$check" "$library" edited.abi
says gpucoll_fence

edited "/decl name='gpucoll_broadcast'/,/<.function-decl/{/name='root'/d}"
refuse "$check" "$library" edited.abi
says gpucoll_broadcast

edited "/decl name='gpucoll_config'/,/<.class-decl/s/offset-in-bits='64'/offset-in-bits='96'/"
refuse "$check" "$library" edited.abi
says gpucoll_config
