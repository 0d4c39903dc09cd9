check_PROGRAMS += tests/profile/grid tests/profile/grid_mpi
tests_profile_grid_LDADD = libgpucoll.la
tests_profile_grid_LDFLAGS = -no-install
tests_profile_grid_mpi_CPPFLAGS = $(mpi_cppflags)
tests_profile_grid_mpi_LDADD = $(MPI_LIBS)

check_PROGRAMS += tests/profile/accuracy tests/profile/simulate
profile_model = tests/profile/model.c tests/profile/model.h
tests_profile_accuracy_SOURCES = tests/profile/accuracy.c $(profile_model)
tests_profile_accuracy_LDADD = profiler/libprofiler.la $(CMOCKA_LIBS)
tests_profile_simulate_SOURCES = tests/profile/simulate.c $(profile_model)
tests_profile_simulate_LDADD = profiler/libprofiler.la

profile_scripts = \
	tests/profile/browser.sh \
	tests/profile/hosts.sh \
	tests/profile/profiles.sh \
	tests/profile/reports.sh
TESTS += tests/profile/accuracy $(profile_scripts)
EXTRA_DIST += $(profile_scripts) tests/profile/common.sh tests/profile/gpu.sh tests/profile/holds.py \
	tests/profile/late_kernel.py
