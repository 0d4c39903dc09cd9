#!/bin/bash
# The installed library has a versioned name, exports the API and nothing else, needs no CUDA or MPI, and is small.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

install_staged
library=$libdir/libgpucoll.so

run readelf --dynamic "$library"
says 'Library soname: [libgpucoll.so.0]'
never_says TEXTREL
never_says libmpi
[[ $library -ef $libdir/libgpucoll.so.0 ]] || fail "libgpucoll.so.0 is not installed"

for file in "$library" "$bindir"/*; do
    run readelf --dynamic "$file"
    for name in libcuda libnccl libnvidia; do
        never_says "[$name"
    done
    run nm --dynamic --undefined-only "$file"
    ! grep -E ' (cu|cuda|nccl|nvml)[A-Z]' <<<"$output" || fail "$file calls NVIDIA's libraries without dlopen"
done

sed -n 's/^GPUCOLL_API [^(]*\(gpucoll_[a-z0-9_]*\)(.*/\1/p' "$top_srcdir"/include/*.h | sort >declared
nm --dynamic --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort >exported
run grep -x gpucoll_allreduce declared
run diff declared exported

# With the sanitizers' checks, or unoptimised, the code is several times as large.
if [[ -z $SANITIZER_FLAGS && $(make_variable CFLAGS) == *-O[1-3s]* ]]; then
    strip -o stripped.so "$library"
    bytes=$(wc -c <stripped.so)
    echo "stripped, the library has $bytes bytes"
    ((bytes < 3000000)) || fail "the library is not under 3 MB"
fi
