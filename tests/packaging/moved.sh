#!/bin/bash
# An installation that has been moved serves its commands, pkg-config and CMake, with no library path.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

[[ -z $SANITIZER_FLAGS ]] || skip "the sanitizers would find nothing new here"
[[ $(make_variable libdir) != /usr/lib* ]] || skip "an installation in the system's own folders stays there"
install_staged
old=$stage$(make_variable prefix) version=$(make_variable VERSION)
mv "$old" moved
bindir=$work/moved${bindir#"$old"} libdir=$work/moved${libdir#"$old"}

run "$bindir/gpurun" -np 2 "$bindir/gpucoll-bench" all_reduce --host -b 16 -e 16
never_says 'mpi      not found'
run ldd "$bindir/gpucoll-bench"
says "libgpucoll.so.0 => $work/moved/"

read -ra flags <<<"$(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs gpucoll)"
run "${cc[@]}" "$top_srcdir/tests/build/app.c" "${flags[@]}" -o app
run ldd app
says "libgpucoll.so.0 => $work/moved/"

# A program that calls no MPI function is tied to no MPI, even where the linker keeps all that it is given.
run "${cc[@]}" -Wl,--no-as-needed "$top_srcdir/examples/portable.c" "${flags[@]}" -o portable
run ldd portable
never_says libmpi
run GPUCOLL_DEVICE=none "$bindir/gpurun" -np 2 ./portable
says 'rank 1 of 2'

command -v cmake >/dev/null || skip "the commands and pkg-config work, but there is no cmake"
mv moved 'moved again'
configure=(cmake -S "$top_srcdir/tests/packaging/project" -B project -DCMAKE_PREFIX_PATH="$work/moved again")
run "${configure[@]}" -DWANTED="$version"
run cmake --build project
run -C project ctest --verbose
says_times 2 'rank 0 has 21' 'rank 1 has 21'
! command -v gfortran >/dev/null || says_times 2 'Fortran has 21'

refuse "${configure[@]}" -DWANTED=999
says "version: $version"
