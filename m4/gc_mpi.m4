# GC_MPI
# Finds MPI. Substitutes MPI_CFLAGS and MPI_LIBS, and both defines and substitutes GC_MPI_FAMILY and GC_MPI_LAUNCHER.
# The wrapper is only asked for its flags, so CC stays the user's, and what needs no MPI is not linked to it.
AC_DEFUN([GC_MPI], [
AC_ARG_VAR([MPICC], [MPI's C compiler wrapper @<:@mpicc@:>@])
AC_ARG_VAR([MPIRUN], [the launcher of that MPI @<:@the mpirun beside MPICC@:>@])
AC_ARG_VAR([MPI_CFLAGS], [C compiler flags for MPI, overriding MPICC])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, overriding MPICC])
gc_mpicc=`command -v "${MPICC:-mpicc}"`
_GC_MPI_FLAGS
_GC_MPI_FAMILY
_GC_MPI_LAUNCHER
])

AC_DEFUN([_GC_MPI_FLAGS], [
AS_IF([test -z "${MPI_LIBS+set}"], [
  AC_MSG_CHECKING([for MPI's compiler wrapper])
  AC_MSG_RESULT([${gc_mpicc:-no}])
  AS_IF([test -z "$gc_mpicc"],
    [AC_MSG_ERROR([${MPICC:-mpicc} was not found. Install MPI (libopenmpi-dev, openmpi-devel), load its module, or set MPICC.])])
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
  MPI_CFLAGS=${MPI_CFLAGS-${gc_cflags# }}
  # pkg-config drops repeated words, which would part a second -rpath from its folder.
  MPI_LIBS=`AS_ECHO(["${gc_libs# }"]) | sed 's/-Wl,-rpath -Wl,/-Wl,-rpath,/g'`
])
])

AC_DEFUN([_GC_MPI_FAMILY], [
gc_saved_cppflags=$CPPFLAGS gc_saved_libs=$LIBS
CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
AC_MSG_CHECKING([which MPI that is])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[MPI_Request r; return MPI_Ibarrier(MPI_COMM_WORLD, &r);]])], [],
  [AC_MSG_FAILURE([cannot link an MPI 3 program with MPI_CFLAGS='$MPI_CFLAGS' and MPI_LIBS='$MPI_LIBS'.])])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return OPEN_MPI;]])], [GC_MPI_FAMILY=openmpi],
  [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPICH_NUMVERSION > 0;]])], [GC_MPI_FAMILY=mpich],
    [AC_MSG_ERROR([this MPI derives from neither Open MPI nor MPICH. Set MPICC to one that does.])])])
AC_MSG_RESULT([$GC_MPI_FAMILY])
AC_CHECK_SIZEOF([MPI_Fint], [], [#include <mpi.h>])
CPPFLAGS=$gc_saved_cppflags LIBS=$gc_saved_libs
AC_SUBST([GC_MPI_FAMILY])
AC_DEFINE_UNQUOTED([GC_MPI_FAMILY], ["$GC_MPI_FAMILY"], [The MPI that this build is for: "openmpi" or "mpich".])
])

# Debian keeps both families in one folder, and the plain name there may belong to the other one.
AC_DEFUN([_GC_MPI_LAUNCHER], [
AC_MSG_CHECKING([for its launcher])
GC_MPI_LAUNCHER=
AS_IF([test -n "$MPIRUN"], [GC_MPI_LAUNCHER=`command -v "$MPIRUN" || AS_ECHO(["$MPIRUN"])`],
  [test -n "$gc_mpicc" && test "$cross_compiling" != yes], [
  gc_folder=`AS_DIRNAME(["$gc_mpicc"])`
  gc_folder=`cd "$gc_folder" && pwd`
  for gc_name in mpirun.$GC_MPI_FAMILY mpirun mpiexec; do
    AS_IF([test -x "$gc_folder/$gc_name"], [GC_MPI_LAUNCHER=$gc_folder/$gc_name; break])
  done
])
: "${GC_MPI_LAUNCHER:=mpirun}"
AC_MSG_RESULT([$GC_MPI_LAUNCHER])
AC_SUBST([GC_MPI_LAUNCHER])
AC_DEFINE_UNQUOTED([GC_MPI_LAUNCHER], ["$GC_MPI_LAUNCHER"], [The mpirun of that MPI: a path, or a name to find in PATH.])
])
