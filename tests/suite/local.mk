EXTRA_PROGRAMS = tests/suite/suite
tests_suite_suite_SOURCES = \
	tests/standin/ledger.h \
	tests/suite/batch.c tests/suite/batch.h \
	tests/suite/cases/arguments.c \
	tests/suite/cases/comms.c \
	tests/suite/cases/faults.c \
	tests/suite/cases/graphs.c \
	tests/suite/cases/handles.c \
	tests/suite/cases/memory.c \
	tests/suite/cases/mpi.c \
	tests/suite/cases/resources.c \
	tests/suite/cases/results.c \
	tests/suite/cases/setup.c \
	tests/suite/cases/streams.c \
	tests/suite/check.c tests/suite/check.h \
	tests/suite/gpu.c tests/suite/gpu.h \
	tests/suite/group.c tests/suite/group.h \
	tests/suite/half.h \
	tests/suite/main.c \
	tests/suite/oracle.c tests/suite/oracle.h \
	tests/suite/spy.c tests/suite/spy.h \
	tests/suite/suite.h
tests_suite_suite_LDADD = libgpucoll.la $(MPI_LIBS) -lm
