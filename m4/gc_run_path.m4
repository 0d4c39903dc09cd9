# GC_RUN_PATH(VARIABLE)
# Adds a run path for each folder that the linker flags in VARIABLE name outside the loader's own, as conda's and a
# module's are. Libtool passes -R on through a convenience library, where it drops -Wl,-rpath.
AC_DEFUN([GC_RUN_PATH], [
AS_IF([test "$cross_compiling" != yes], [
  for gc_word in $$1; do
    AS_CASE([$gc_word], [-L/lib* | -L/usr/lib*], [], [-L/*], [$1="$$1 -R`AS_ECHO(["$gc_word"]) | cut -c 3-`"])
  done
])
])
