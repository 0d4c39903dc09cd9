# GC_MPI
# Finds one MPI for each binary interface, or family: openmpi and mpich. MPICC lists their compiler wrappers, and the
# first is the default. A wrapper is only asked for its flags, so CC stays the user's.
# With enable_portable=yes, what is installed knows each library and launcher by its name alone.
#
#   conditionals  HAVE_MPI, HAVE_OPENMPI, HAVE_MPICH, PUBLISH_MPI_FLAGS
#   variables     OPENMPI_CFLAGS, OPENMPI_LIBS, MPICH_CFLAGS, MPICH_LIBS; the default's MPI_CFLAGS and MPI_LIBS
#   both defined and substituted
#                 GC_MPI_FAMILY and GC_MPI_LAUNCHER, the default's;
#                 GC_OPENMPI_LAUNCHER, GC_OPENMPI_LIBRARY, GC_MPICH_LAUNCHER, GC_MPICH_LIBRARY, empty without that family
AC_DEFUN([GC_MPI], [
AC_ARG_VAR([MPICC], [MPI's C compiler wrapper, or one for Open MPI and one for MPICH with the default first, or `no' @<:@mpicc@:>@])
AC_ARG_VAR([MPIRUN], [the launcher of each MPI, in the same order @<:@the mpirun beside its wrapper@:>@])
AC_ARG_VAR([MPI_CFLAGS], [C compiler flags for the default MPI, overriding its wrapper's])
AC_ARG_VAR([MPI_LIBS], [linker flags for the default MPI, overriding its wrapper's])

gc_wrappers=${MPICC:-mpicc}
AS_IF([test "$MPICC" = no], [gc_wrappers=],
  [test -z "$MPICC${MPI_LIBS+set}" && ! command -v mpicc >/dev/null], [gc_wrappers=])
gc_launchers=$MPIRUN
GC_MPI_FAMILY=none GC_MPI_LAUNCHER=
GC_OPENMPI_LAUNCHER= GC_OPENMPI_LIBRARY= GC_MPICH_LAUNCHER= GC_MPICH_LIBRARY=
for gc_wrapper in $gc_wrappers; do
  gc_mpicc=`command -v "$gc_wrapper"`
  AS_IF([test $GC_MPI_FAMILY = none && test -n "${MPI_LIBS+set}"], [gc_cflags= gc_libs=$MPI_LIBS], [_GC_MPI_FLAGS])
  AS_IF([test $GC_MPI_FAMILY = none], [gc_cflags=${MPI_CFLAGS-$gc_cflags}])

  gc_saved_cppflags=$CPPFLAGS gc_saved_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $gc_cflags" LIBS="$gc_libs $LIBS"
  _GC_MPI_FAMILY
  AS_IF([test $enable_portable = yes], [gc_library=${gc_soname:-libmpi.so} gc_launcher=mpirun], [
    _GC_MPI_LIBRARY
    _GC_MPI_LAUNCHER
  ])
  AS_CASE([$gc_family],
    [openmpi], [_GC_MPI_KEEP([OPENMPI], [Open MPI])
      AC_CHECK_SIZEOF([MPI_Fint], [], [#include <mpi.h>])],
    [_GC_MPI_KEEP([MPICH], [MPICH])])
  CPPFLAGS=$gc_saved_cppflags LIBS=$gc_saved_libs

  AS_IF([test $GC_MPI_FAMILY = none],
    [GC_MPI_FAMILY=$gc_family GC_MPI_LAUNCHER=$gc_launcher MPI_CFLAGS=$gc_cflags MPI_LIBS=$gc_libs])
done
AS_IF([test $GC_MPI_FAMILY = none], [MPI_CFLAGS= MPI_LIBS=])
# MPICH's library has several names, and none of its data is needed as the interposer loads.
AS_IF([test $enable_portable = yes], [MPICH_LIBS=])

AM_CONDITIONAL([HAVE_MPI], [test $GC_MPI_FAMILY != none])
AM_CONDITIONAL([PUBLISH_MPI_FLAGS], [test $GC_MPI_FAMILY != none && test $enable_portable != yes])
_GC_MPI_DEFINE([GC_MPI_FAMILY], [The default MPI: "openmpi", "mpich" or "none".])
_GC_MPI_DEFINE([GC_MPI_LAUNCHER], [The launcher of the default MPI.])
_GC_MPI_PUBLISH([OPENMPI], [Open MPI])
_GC_MPI_PUBLISH([MPICH], [MPICH])
])

# _GC_MPI_KEEP(FAMILY, NAME)
AC_DEFUN([_GC_MPI_KEEP], [
AS_IF([test -n "$GC_$1_LIBRARY"],
  [AC_MSG_ERROR([MPICC names two MPIs with $2's binary interface. Name one: what is built for it serves the other too.])])
$1_CFLAGS=$gc_cflags $1_LIBS=$gc_libs GC_$1_LAUNCHER=$gc_launcher GC_$1_LIBRARY=$gc_library
])

# _GC_MPI_PUBLISH(FAMILY, NAME)
AC_DEFUN([_GC_MPI_PUBLISH], [
AM_CONDITIONAL([HAVE_$1], [test -n "$GC_$1_LIBRARY"])
AC_SUBST([$1_CFLAGS])
AC_SUBST([$1_LIBS])
_GC_MPI_DEFINE([GC_$1_LAUNCHER], [The launcher of $2: a path, a name to find in PATH, or "" in a build without it.])
_GC_MPI_DEFINE([GC_$1_LIBRARY], [The library of $2: a path, a name for the loader, or "" in a build without it.])
])

# _GC_MPI_DEFINE(VARIABLE, DESCRIPTION)
AC_DEFUN([_GC_MPI_DEFINE], [
AC_SUBST([$1])
AC_DEFINE_UNQUOTED([$1], ["$$1"], [$2])
])

# Sets gc_cflags and gc_libs from the wrapper gc_mpicc.
AC_DEFUN([_GC_MPI_FLAGS], [
AC_MSG_CHECKING([for $gc_wrapper])
AC_MSG_RESULT([${gc_mpicc:-no}])
AS_IF([test -z "$gc_mpicc"],
  [AC_MSG_ERROR([$gc_wrapper was not found. Install MPI (libopenmpi-dev, openmpi-devel), load its module, or set MPICC.
MPICC=no builds without MPI.])])
gc_shown=`"$gc_mpicc" -show 2>&AS_MESSAGE_LOG_FD` ||
  AC_MSG_ERROR([`$gc_mpicc -show' failed. Set MPI_CFLAGS and MPI_LIBS instead; both are empty if CC adds MPI itself.])

# A wrapper also repeats how MPI itself was optimised, which is not for us. Some, such as conda's MPICH, leave the
# run path to their own compiler.
gc_cflags= gc_libs= gc_previous=
for gc_word in $gc_shown; do
  gc_word=`AS_ECHO(["$gc_word"]) | tr -d '"'`
  AS_CASE([$gc_previous:$gc_word],
    [-Xlinker:*], [gc_libs="$gc_libs -Wl,$gc_word"],
    [-isystem:*], [gc_cflags="$gc_cflags -isystem $gc_word"],
    [*:-I*], [gc_cflags="$gc_cflags $gc_word"],
    [*:-L/lib* | *:-L/usr/lib*], [gc_libs="$gc_libs $gc_word"],
    [*:-L*], [[gc_libs="$gc_libs $gc_word -Wl,-rpath,${gc_word#-L}"]],
    [*:-l* | *:-Wl,* | *:-pthread], [gc_libs="$gc_libs $gc_word"])
  gc_previous=$gc_word
done
gc_cflags=${gc_cflags# }
# pkg-config drops repeated words, which would part a second -rpath from its folder.
gc_libs=`AS_ECHO(["${gc_libs# }"]) | sed 's/-Wl,-rpath -Wl,/-Wl,-rpath,/g'`
])

# Sets gc_family, and gc_soname to the first of MPI's libraries that a program asks the loader for.
AC_DEFUN([_GC_MPI_FAMILY], [
AC_MSG_CHECKING([which MPI that is])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[MPI_Request r; return MPI_Ibarrier(MPI_COMM_WORLD, &r);]])],
  [gc_soname=`$OBJDUMP -p conftest$EXEEXT 2>&AS_MESSAGE_LOG_FD | sed -n 's/^ *NEEDED *\(libmpi.*\)/\1/p' | sed 1q`],
  [AC_MSG_FAILURE([cannot link an MPI 3 program with MPI_CFLAGS='$gc_cflags' and MPI_LIBS='$gc_libs'.])])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return OPEN_MPI;]])], [gc_family=openmpi],
  [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPICH_NUMVERSION > 0;]])], [gc_family=mpich],
    [AC_MSG_ERROR([this MPI derives from neither Open MPI nor MPICH. Set MPICC to one that does.])])])
AC_MSG_RESULT([$gc_family])
])

# Sets gc_library to the file that holds MPI's functions. Where no program can be run, the loader will have to find it.
AC_DEFUN([_GC_MPI_LIBRARY], [
AC_MSG_CHECKING([for its library])
gc_library=${gc_soname:-libmpi.so}
AC_RUN_IFELSE([AC_LANG_PROGRAM([[#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>]], [[Dl_info info;
int started;
FILE *out = fopen("conftest.out", "w");
MPI_Initialized(&started);
return !out || !dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &info) || fputs(info.dli_fname, out) < 0 || fclose(out);]])],
  [gc_library=`cat conftest.out`], [], [:])
rm -f conftest.out
AC_MSG_RESULT([$gc_library])
])

# Sets gc_launcher. Debian keeps both families in one folder, and the plain name there may belong to the other one.
AC_DEFUN([_GC_MPI_LAUNCHER], [
AC_MSG_CHECKING([for its launcher])
gc_launcher=mpirun
set x $gc_launchers; shift
AS_IF([test -n "$[1]"], [gc_launcher=`command -v "$[1]" || AS_ECHO(["$[1]"])`; shift; gc_launchers=$[*]],
  [test -n "$gc_mpicc" && test "$cross_compiling" != yes], [
  gc_folder=`AS_DIRNAME(["$gc_mpicc"])`
  gc_folder=`cd "$gc_folder" && pwd`
  for gc_name in mpirun.$gc_family mpirun mpiexec; do
    AS_IF([test -x "$gc_folder/$gc_name"], [gc_launcher=$gc_folder/$gc_name; break])
  done
])
AC_MSG_RESULT([$gc_launcher])
])
