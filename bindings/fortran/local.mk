# The module's source is always installed, since a compiled module serves one compiler alone.
fortran_inputs = include/gpucoll.h bindings/fortran/api.txt bindings/fortran/gpucoll.f90.in
EXTRA_DIST += $(fortran_inputs) bindings/fortran/generate.awk
CLEANFILES += gpucoll.f90 gpucoll.mod gpucoll-fortran.pc bindings/fortran/gpucoll.o
nodist_pkginclude_HEADERS = gpucoll.f90
gpucoll.f90: $(fortran_inputs) bindings/fortran/generate.awk
	$(AM_V_GEN)(cd $(srcdir) && $(AWK) -f bindings/fortran/generate.awk $(fortran_inputs)) >$@.tmp && mv $@.tmp $@

if HAVE_FORTRAN
lib_LIBRARIES = libgpucoll_fortran.a
libgpucoll_fortran_a_AR = $(AR) cr
libgpucoll_fortran_a_SOURCES =
libgpucoll_fortran_a_LIBADD = bindings/fortran/gpucoll.o
nodist_pkginclude_HEADERS += gpucoll.mod
pkgconfig_DATA += gpucoll-fortran.pc
bindings/fortran/gpucoll.o: gpucoll.f90
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(FC) $(FCFLAGS) -fPIC -c gpucoll.f90 -o $@
# Compilers leave a module's file alone if it would not change.
gpucoll.mod: bindings/fortran/gpucoll.o
	@touch -c $@
endif
