#!/bin/bash
# Each installed command has a man page with all its options, and Doxygen lists every function without a warning.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

[[ -z $SANITIZER_FLAGS ]] || skip "the sanitizers have nothing to see here"
[[ $(make_variable HELP2MAN) != no ]] || skip "configure found no help2man"
command -v doxygen || skip "there is no doxygen"

install_staged
pages=$stage$(make_variable mandir)/man1
for command in "$bindir"/*; do
    run LD_LIBRARY_PATH="$libdir" "$command" --help
    mapfile -t options < <(grep -oE -- '--[a-z][a-z_-]+' <<<"$output")
    run sed -E 's/\\f[BIR]//g; s/\\-/-/g' "$pages/${command##*/}.1"
    says "${command##*/} - " '.SH SYNOPSIS' --help "${options[@]}"
done

run make -C "$top_builddir" html
mapfile -t functions < <(sed -n 's/^GPUCOLL_API [^(]*\(gpucoll_[a-z0-9_]*\)(.*/\1()/p' "$top_srcdir"/include/*.h)
output=$(grep -hoE 'gpucoll_[a-z0-9_]*\(\)</h2>' "$top_builddir"/html/*_8h.html)
says 'gpucoll_allreduce()' "${functions[@]}"
