#!/bin/bash
# An NCCL that only ldconfig knows is found, and a library that loads later still gets its own.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
probe=$top_builddir/tests/loaders/probe

fake_cuda "$work/driver"
fake_nccl cached 22005 2.20.5+cuda12.4
fake_nccl wheel 22809 2.28.9+cuda12.9
library libtorch.so fake_torch.c wheel/libnccl.so.2 "-Wl,--disable-new-dtags,-rpath,$work/wheel"
printf '%s\n' "$work/cached" "include /etc/ld.so.conf" >ld.so.conf

# shellcheck disable=SC2016 # for that shell
with_cache=(unshare -rm sh -c 'mount -t tmpfs none /var/cache && PATH=$PATH:/sbin ldconfig -X -f ld.so.conf -C cache &&
    mount --bind cache /etc/ld.so.cache && exec "$@"' sh)
if ! "${with_cache[@]}" true; then
    echo "SKIP: a private ld.so.cache needs a mount namespace"
    exit 77
fi

export LD_LIBRARY_PATH=$work/driver
run "${with_cache[@]}" "$probe" nccl "global:$work/libtorch.so" call
says_only "nccl 2.20.5 at $work/cached/libnccl.so.2" "torch runs 22809" "gpucoll runs 22005"

# LD_LIBRARY_PATH comes before the cache.
run "LD_LIBRARY_PATH=$work/driver:$work/wheel" "${with_cache[@]}" "$probe" nccl
says_only "nccl 2.28.9 at $work/wheel/libnccl.so.2"
