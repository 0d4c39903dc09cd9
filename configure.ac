AC_PREREQ([2.69])
AC_INIT([gpucoll], [0.1.0])
AC_CONFIG_SRCDIR([include/gpucoll.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([shm_open], [rt])

AC_ARG_ENABLE([portable],
  [AS_HELP_STRING([--enable-portable], [build for other machines: record no path of an MPI, and require the PTX])], [],
  [enable_portable=no])

GC_MPI
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1], [],
  [AC_MSG_ERROR([hwloc 2.1 or later was not found. Install libhwloc-dev or hwloc-devel, or set PKG_CONFIG_PATH.
$HWLOC_PKG_ERRORS])])
PKG_CHECK_MODULES([UV], [libuv >= 1.34], [],
  [AC_MSG_ERROR([libuv 1.34 or later was not found. Install libuv1-dev or libuv-devel, or set PKG_CONFIG_PATH.
$UV_PKG_ERRORS])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.8], [],
  [AC_MSG_ERROR([Jansson 2.8 or later was not found. Install libjansson-dev or jansson-devel, or set PKG_CONFIG_PATH.
$JANSSON_PKG_ERRORS])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [gc_cmocka=yes], [gc_cmocka=no])
AC_CHECK_HEADER([gmp.h], [], [gc_cmocka=no])
GC_RUN_PATH([HWLOC_LIBS])
GC_RUN_PATH([UV_LIBS])
GC_RUN_PATH([JANSSON_LIBS])
GC_RUN_PATH([CMOCKA_LIBS])
AM_CONDITIONAL([HAVE_CMOCKA], [test $gc_cmocka = yes])
GC_KERNELS
AS_IF([test $enable_portable$gc_ptx = yesno],
  [AC_MSG_ERROR([a portable build must hold the GPU kernels as PTX, and CLANG=$CLANG does not compile them.
Install clang, set CLANG to one, or build from a release tarball.])])
GC_FORTRAN

AC_ARG_VAR([HELP2MAN], [what makes the man pages, or no])
AS_IF([test "$cross_compiling" = yes], [HELP2MAN=no], [AC_CHECK_PROG([HELP2MAN], [help2man], [help2man], [no])])
AM_CONDITIONAL([HAVE_HELP2MAN], [test "$HELP2MAN" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])], [], [enable_werror=no])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR_FLAGS], [-Werror])])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])], [],
  [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes], [
  AC_SUBST([SANITIZER_FLAGS], [-fsanitize=address,undefined])
  CFLAGS="$CFLAGS $SANITIZER_FLAGS -fno-sanitize-recover=all -fno-omit-frame-pointer"
])

gc_way=$(test "$prefix" != NONE || prefix=$ac_default_prefix; test "$exec_prefix" != NONE || exec_prefix=$prefix
  eval "exec_prefix=\"$exec_prefix\"; realpath -ms --relative-to=\"$bindir\" \"$libdir\"")
AC_DEFINE_UNQUOTED([GC_BINDIR_TO_LIBDIR], ["$gc_way"], [Where gpurun finds libgpucoll_mpi, from its own folder.])
gc_way=$(test "$prefix" != NONE || prefix=$ac_default_prefix; test "$exec_prefix" != NONE || exec_prefix=$prefix
  eval "exec_prefix=\"$exec_prefix\"; realpath -ms --relative-to=\"$libdir\" \"$bindir\"")
AC_DEFINE_UNQUOTED([GC_LIBDIR_TO_BINDIR], ["$gc_way"], [Where libgpucoll finds gpurun, from its own folder.])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_CASE([$gc_ptx],
  [compiled], [gc_ptx_text="by $CLANG, for Volta and later on drivers from CUDA 11.8"],
  [shipped], [gc_ptx_text="from the release tarball, for Volta and later on drivers from CUDA 11.8"],
  [gc_ptx_text="no; install clang, or a driver older than nvcc cannot load the kernels"])
AS_CASE([$gc_cubins],
  [compiled], [gc_cubins_text="by $NVCC, for architectures $CUDA_ARCHS"],
  [shipped], [gc_cubins_text="from the release tarball"],
  [gc_cubins_text="no; the driver compiles the PTX at its first use"])
AS_IF([test $gc_ptx$gc_cubins = nono], [
  gc_ptx_text="no; install clang or nvcc, or build from a release tarball"
  gc_cubins_text="no; with no kernels the ipc back end is OFF, and nccl, shm, mpi and staging work"
])
AS_IF([test $GC_MPI_FAMILY != none], [gc_mpi_text=$GC_MPI_FAMILY],
  [gc_mpi_text="none, so no mpi back end, --accelerate-mpi, or gpurun over several hosts; set MPICC"])
AS_IF([test $gc_cmocka = no], [gc_cmocka="no; \`make check' needs libcmocka-dev and libgmp-dev, or their -devel"])
AS_IF([test "$gc_fortran" = no], [gc_fortran="its source alone; install gfortran to have it compiled"])
AS_IF([test "$HELP2MAN" = no], [gc_man="no; they need help2man, and a build that is not a cross build"], [gc_man=yes])
cat <<END >&AS_MESSAGE_FD

$PACKAGE_STRING
  prefix         $prefix
  compiler       $CC $CFLAGS $WERROR_FLAGS
  default MPI    $gc_mpi_text
  Open MPI       ${GC_OPENMPI_LIBRARY:-no}${GC_OPENMPI_LAUNCHER:+, started by $GC_OPENMPI_LAUNCHER}
  MPICH          ${GC_MPICH_LIBRARY:-no}${GC_MPICH_LAUNCHER:+, started by $GC_MPICH_LAUNCHER}
  CUDA, NCCL     found at run time
  kernel PTX     $gc_ptx_text
  kernel cubins  $gc_cubins_text
  Fortran module $gc_fortran
  man pages      $gc_man
  tests          $gc_cmocka

END
