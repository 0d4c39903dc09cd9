# shellcheck shell=bash
# For tests that build programs and ask where they are.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

[[ -z $SANITIZER_FLAGS ]] || skip "these programs are not built with the sanitizers"
[[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p) == *libdw.so.1* ]] || skip "there is no libdw, which scripts/test installs"

here=$top_srcdir/tests/debug
probe_library=${top_builddir:?}/tests/debug/.libs/libprobe.so
# shellcheck disable=SC2034 # for the tests
probe=("-I$top_srcdir" "-I$top_srcdir/include" "$probe_library" "-Wl,-rpath,${probe_library%/*}")
# shellcheck disable=SC2034
gpucoll=("$top_builddir/.libs/libgpucoll.so" "-Wl,-rpath,$top_builddir/.libs")

has() {
    command -v "$1" >/dev/null || ! echo "Left out: there is no $1"
}

# line_of FILE MARK: "FILE:LINE" of the line that ends in a comment with that mark.
line_of() {
    echo "$1:$(grep -nE "(/\*|//|!|#) $2( \*/)?\$" "$here/$1" | cut -d: -f1)"
}

# stack_of COMMAND...: on a busy machine the reader's deadline can come before it has the names, so this asks again.
stack_of() {
    for _ in {1..10}; do
        run "$@"
        [[ $output == *' (libc'* && ! $output =~ $'\n'[^\ ]+\+0x[0-9a-f]+$'\n]' && $output == *:[0-9]* ]] && return
    done
    fail "no stack came"
}
