#!/bin/bash
# What `make install` leaves is all that a user needs, and `make uninstall` removes it.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

install_staged
version=$(make_variable VERSION)
run find "$stage" ! -type d ! -path "$libdir/gpucoll/*" ! -name '*_perf' ! -name '*fortran*' ! -name '*.mod' \
    ! -name '*.1' -printf '%f\n'
output=$(sort <<<"$output")
says_only gpucoll-bench gpucoll-config{-version,}.cmake gpucoll-core.pc gpucoll-info gpucoll-tune gpucoll.f90 gpucoll.h \
    gpucoll.pc gpucoll_handles.h gpucoll_mpi.h gpucoll_nccl_rules.h gpucoll_watch.h gpurun libgpucoll.la libgpucoll.so \
    libgpucoll.so.0 libgpucoll.so.0.0.0 libgpucoll_mpi.so

export PKG_CONFIG_PATH=$libdir/pkgconfig
run pkg-config --modversion gpucoll
says_only "$version"
sed -i "s#^prefix=/#prefix=$stage/#" "$PKG_CONFIG_PATH/gpucoll.pc"
read -ra flags <<<"$(pkg-config --cflags --libs gpucoll)"
strict=(-Wall -Wextra -Wpedantic -Werror)

# gpucoll.h stands alone, without MPI's folder.
echo '#include <gpucoll.h>' >alone.c
run "${cc[@]}" -std=c99 "${strict[@]}" -fsyntax-only "-I$(pkg-config --variable=includedir gpucoll)" alone.c

run "${cc[@]}" -std=c99 "${strict[@]}" "$top_srcdir/tests/build/app.c" "${flags[@]}" -o app
# A run path stands in for the loader's search, but for the system's own folders.
[[ ${flags[*]} == *-rpath,"$libdir"* ]] || export LD_LIBRARY_PATH=$libdir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
run "$bindir/gpurun" -np 2 ./app
says "gpucoll $version, header $version, rank "{0,1}" has 21"

mv "$libdir/gpucoll/mpi-$GC_MPI_FAMILY.so" plugin.so
refuse "$bindir/gpurun" -np 2 ./app
says 'has no plug-in for' "Build gpucoll with that MPI's mpicc"
mv plugin.so "$libdir/gpucoll/mpi-$GC_MPI_FAMILY.so"

if command -v c++ >/dev/null; then
    run c++ -std=c++11 "${strict[@]}" -x c++ "$top_srcdir/tests/build/app.c" -x none "${flags[@]}" -o app++
fi

for command in "$bindir"/*; do
    run LD_LIBRARY_PATH="$libdir:${LD_LIBRARY_PATH:-/nonexistent}" "$command" --version
    says "$version"
    run readelf --dynamic "$command"
    never_says "$top_builddir/"
done

run make -C "$top_builddir" uninstall DESTDIR="$stage"
run find "$stage" ! -type d
says_only ''
