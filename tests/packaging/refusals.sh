#!/bin/bash
# A wheel that cannot be whole is refused at once, with the remedy. scripts/test-wheel builds and runs a real one.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

[[ ! -f $top_srcdir/config.status ]] || skip "the source folder is configured, so it cannot serve a second build"
ln -s "$top_srcdir" source
if [[ ! -f source/collectives/reduce/gpu/shipped/kernels.ptx ]]; then
    refuse source/configure --enable-portable MPICC=no CLANG=false NVCC=no CC="${cc[*]}"
    says 'must hold the GPU kernels' 'Install clang'
fi

python3 -c 'import setuptools.command.bdist_wheel' || skip "Python lacks setuptools 70.1, which scripts/test installs"
ask=(-C source PYTHONPATH=packaging python3 -B -c '
import gpucoll_build, sys
print(gpucoll_build.get_requires_for_build_wheel({"library": sys.argv[1]}))')
no_libraries=("${ask[@]:0:2}" PKG_CONFIG_LIBDIR=/nonexistent PKG_CONFIG_PATH= "${ask[@]:2}")

refuse "${no_libraries[@]}" bundled
says 'libhwloc-dev libuv1-dev libjansson-dev' 'hwloc-devel libuv-devel jansson-devel' 'library=external'
never_says Traceback

run "${no_libraries[@]}" external
says_only '[]'

refuse "${ask[@]}" system
says 'Pass bundled or external'
