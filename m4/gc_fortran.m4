# GC_FORTRAN
# Finds a compiler for the Fortran module. Sets gc_fortran to its name or to `no', with the conditional HAVE_FORTRAN.
# Libtool is not told of it: the module is one object in a static library.
AC_DEFUN([GC_FORTRAN], [
AC_ARG_VAR([FC], [the compiler of the Fortran module, or `no'])
AC_ARG_VAR([FCFLAGS], [its flags @<:@-O1@:>@])
: "${FCFLAGS=-O1}"
AS_IF([test "$cross_compiling" = yes], [AC_CHECK_PROGS([FC], [${ac_tool_prefix}gfortran], [no])],
  [AC_CHECK_PROGS([FC], [gfortran ifx flang-new flang nvfortran], [no])])
gc_fortran=no
AS_IF([test "$FC" != no], [
  AC_MSG_CHECKING([whether $FC takes arrays of any type and rank])
  printf '%s\n' 'subroutine probe(x)' 'type(*) :: x(..)' 'if (is_contiguous(x)) stop' 'end' >conftest.f90
  AS_IF([$FC $FCFLAGS -fPIC -c conftest.f90 >&AS_MESSAGE_LOG_FD 2>&1],
    [gc_fortran=$FC; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
  rm -f conftest.f90 conftest.$ac_objext
])
AM_CONDITIONAL([HAVE_FORTRAN], [test "$gc_fortran" != no])
])
