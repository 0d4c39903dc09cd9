# shellcheck shell=bash
# What the tests in this folder share, beyond a scratch folder and checks on a command's output.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"

# These tests start a make of their own, which has no share in the jobs of the one that started them.
unset MAKEFLAGS MFLAGS MAKELEVEL

skip() {
    echo "SKIP: $1"
    exit 77
}

make_variable() {
    make -s -C "${top_builddir:?}" --eval "print: ; @echo \$($1)" print
}

# Install under $stage, and set bindir and libdir to the folders there.
stage=$work/stage
install_staged() {
    run make -C "$top_builddir" install DESTDIR="$stage"
    # shellcheck disable=SC2034 # for the caller
    bindir=$stage$(make_variable bindir) libdir=$stage$(make_variable libdir)
}
