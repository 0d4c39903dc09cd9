#!/bin/bash
# A call is named by its function and line, or by as much of that as its binary has.
# shellcheck source=tests/debug/common.sh
. "${top_srcdir:?}/tests/debug/common.sh"

solve=$(line_of lines.c solve)

names_lines() {
    says "at solve ($solve) in $here/lines.c" "at inlined ($(line_of lines.c inlined))"
}

for compiler in gcc clang; do
    has "$compiler" || continue
    for flags in '-O0 -gdwarf-4 -fPIE -pie' '-O2 -gdwarf-4 -fno-PIE -no-pie' '-O2 -gdwarf-5 -fPIE -pie' '-O1 -g -gz'; do
        # shellcheck disable=SC2086 # several flags
        run "$compiler" $flags "$here/lines.c" "${probe[@]}" -o app
        run ./app
        names_lines
    done
done

# The loader knows this library by a relative path, and the program leaves that folder.
run cc -O2 -g -shared -fPIC "$here/lines.c" "${probe[@]}" -o libapp.so
run cc ./libapp.so -Wl,--allow-shlib-undefined -o from-library
run ./from-library
names_lines

for flags in -pie -no-pie; do
    run cc -O2 -g -fPIE "$flags" "$here/lines.c" "${probe[@]}" -o whole
    run strip --strip-debug whole -o app
    run ./app
    says_times 2 'at solve (app+0x'
    run strip whole -o app
    run ./app
    says_times 2 'at app+0x'
    says " in $(pwd -P)/app"
    address=${output#*+}
    run addr2line -e whole "${address%% *}"
    says "$solve"
done

cp whole app
run ./app app
says_times 2 'at app+0x'

mkdir broken
: >broken/libdw.so.1
run LD_LIBRARY_PATH="$work/broken" ./whole
says_times 2 'at whole+0x'

for compiler in g++ clang++; do
    has "$compiler" || continue
    run "$compiler" -O1 -g "$here/lines.cc" "${probe[@]}" -o app
    run ./app
    says "at grid::Mesh::operator() ($(line_of lines.cc method))" \
        "at grid::solve<unsigned int> ($(line_of lines.cc template))"
    run strip --strip-debug app
    run ./app
    says 'at grid::Mesh::operator() (app+0x' 'at grid::solve<unsigned int> (app+0x'
done

if has gfortran; then
    run gfortran -g "$here/lines.f90" "${probe[@]}" -o app
    run ./app
    for name in solve relax heat; do
        says "at $name ($(line_of lines.f90 "$name"))"
    done
    run strip --strip-debug app
    run ./app
    says 'at '{solve,relax,main}' (app+0x'
fi
