# Apart from the command, so that a unit test can use them.
noinst_LTLIBRARIES += bench/libpattern.la
bench_libpattern_la_SOURCES = bench/pattern.c bench/pattern.h bench/types.c bench/types.h
bench_libpattern_la_LIBADD = $(MPI_LIBS) -lm

bin_PROGRAMS += bench/gpucoll-bench
bench_gpucoll_bench_SOURCES = \
	bench/buffers.c bench/buffers.h \
	bench/calls.c bench/calls.h \
	bench/clock.c bench/clock.h \
	bench/collectives.c bench/collectives.h \
	bench/compare.c \
	bench/contenders.c bench/contenders.h \
	bench/driver.h \
	bench/gpu.c bench/gpu.h \
	bench/job.c bench/job.h \
	bench/json.c bench/json.h \
	bench/main.c \
	bench/nccl.c bench/nccl.h \
	bench/options.c bench/options.h \
	bench/overlap.c \
	bench/report.c bench/report.h \
	bench/runs.h \
	bench/sweep.c \
	bench/table.c bench/table.h \
	bench/trial.c bench/trial.h
bench_gpucoll_bench_LDADD = bench/libpattern.la libgpucoll.la $(MPI_LIBS) -lm

EXTRA_DIST += docs/bench.md scripts/plot-performance.py
