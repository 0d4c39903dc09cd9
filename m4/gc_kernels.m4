# GC_KERNELS
# Decides where each form of the GPU kernels comes from: a compiler, else the release tarball, else nowhere.
# Sets gc_ptx and gc_cubins to `compiled', `shipped' or `no', with a conditional for each but the last.
AC_DEFUN([GC_KERNELS], [
AC_ARG_VAR([CLANG], [the clang that compiles the GPU kernels to PTX, or `no'])
AC_ARG_VAR([NVCC], [the nvcc that compiles the GPU kernels to cubins, or `no'])
AC_ARG_VAR([CUDA_ARCHS], [the GPUs that get a cubin, such as "80 90" @<:@the first of each generation@:>@])
echo 'extern "C" __attribute__((global)) void probe(float *x) { *x += 1; }' >conftest.cu
gc_ptx=no gc_cubins=no
_GC_CLANG
_GC_NVCC
_GC_CUB
rm -f conftest.so conftest.cu conftest.ptx conftest.fatbin
AS_IF([test $gc_ptx = no && test -f "$srcdir/collectives/reduce/gpu/shipped/kernels.ptx"], [gc_ptx=shipped])
AS_IF([test $gc_cubins = no && test -f "$srcdir/collectives/reduce/gpu/shipped/kernels.fatbin"], [gc_cubins=shipped])
AM_CONDITIONAL([COMPILE_PTX], [test $gc_ptx = compiled])
AM_CONDITIONAL([SHIPPED_PTX], [test $gc_ptx = shipped])
AM_CONDITIONAL([COMPILE_CUBINS], [test $gc_cubins = compiled])
AM_CONDITIONAL([SHIPPED_CUBINS], [test $gc_cubins = shipped])
])

# clang raises the PTX version to that of any toolkit it finds, so it is shown none. CUDA 11.8 loads up to PTX 7.8.
AC_DEFUN([_GC_CLANG], [
AC_CHECK_PROGS([CLANG], [clang m4_for([gc_version], [22], [11], [-1], [clang-gc_version ])], [no])
AC_SUBST([CLANG_PTX_FLAGS], ["-x cuda --cuda-device-only --cuda-gpu-arch=sm_70 --cuda-path=/nonexistent -nocudainc \
-nocudalib -ffreestanding -Xclang -target-feature -Xclang +ptx70 -S"])
AS_IF([test "$CLANG" != no], [
  AC_MSG_CHECKING([whether $CLANG writes PTX that CUDA 11.8 loads])
  AS_IF([$CLANG $CLANG_PTX_FLAGS conftest.cu -o conftest.ptx >&AS_MESSAGE_LOG_FD 2>&1 &&
         grep '^\.version 7\.[[0-8]]$' conftest.ptx >/dev/null],
    [gc_ptx=compiled; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
])
])

# A cubin runs on the later GPUs of its generation. All come from one virtual architecture, so the front end runs once.
AC_DEFUN([_GC_NVCC], [
AC_CHECK_PROG([NVCC], [nvcc], [nvcc])
AS_IF([test -z "$NVCC"], [AC_PATH_PROG([NVCC], [nvcc], [no], [${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin])])
AS_IF([test "$NVCC" != no], [
  AC_MSG_CHECKING([which GPUs $NVCC compiles for])
  AS_IF([test -z "$CUDA_ARCHS"], [
    for gc_arch in `$NVCC --list-gpu-code 2>&AS_MESSAGE_LOG_FD | sed -n 's/^sm_\([[0-9]]*\)$/\1/p' | sort -n`; do
      AS_IF([test $((gc_arch / 10)) -gt ${gc_major:-6}], [gc_major=$((gc_arch / 10)) CUDA_ARCHS="$CUDA_ARCHS $gc_arch"])
    done
    CUDA_ARCHS=${CUDA_ARCHS# }
  ])
  gc_oldest=`printf '%s\n' $CUDA_ARCHS | sort -n | sed 1q`
  gc_codes=`printf ',sm_%s' $CUDA_ARCHS`
  AS_IF([test $gc_ptx = no], [gc_codes=$gc_codes,compute_$gc_oldest])
  AC_SUBST([NVCC_FATBIN_FLAGS], ["-fatbin -t0 -Xfatbin -compress-all -arch=compute_$gc_oldest -code=${gc_codes#,}"])
  AS_IF([$NVCC $NVCC_FATBIN_FLAGS conftest.cu -o conftest.fatbin >&AS_MESSAGE_LOG_FD 2>&1],
    [gc_cubins=compiled; AC_MSG_RESULT([$CUDA_ARCHS])], [AC_MSG_RESULT([none; see config.log])])
])
])

# The benchmark's module for CUB. CUB tunes itself by virtual architecture, so each GPU gets its own.
AC_DEFUN([_GC_CUB], [
gc_cub=no
AS_IF([test $gc_cubins = compiled], [
  AC_MSG_CHECKING([whether $NVCC links a module with CUB])
  NVCC_MODULE_FLAGS="-shared -t0 -Xcompiler -fPIC -Xfatbin -compress-all"
  echo '#include <cub/version.cuh>' >conftest.cu
  AS_IF([$NVCC $NVCC_MODULE_FLAGS conftest.cu -o conftest.so >&AS_MESSAGE_LOG_FD 2>&1], [gc_cub=yes])
  for gc_arch in $CUDA_ARCHS; do
    NVCC_MODULE_FLAGS="$NVCC_MODULE_FLAGS -gencode=arch=compute_$gc_arch,code=sm_$gc_arch"
  done
  AC_MSG_RESULT([$gc_cub])
])
AC_SUBST([NVCC_MODULE_FLAGS])
AM_CONDITIONAL([HAVE_CUB], [test $gc_cub = yes])
])
