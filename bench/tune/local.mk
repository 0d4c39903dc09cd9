bin_PROGRAMS += bench/gpucoll-tune
bench_gpucoll_tune_LDADD = bench/libcommon.la collectives/libcore.la -lm
bench_gpucoll_tune_SOURCES = \
	bench/tune/failure.c \
	bench/tune/main.c \
	bench/tune/options.c bench/tune/options.h \
	bench/tune/progress.c \
	bench/tune/race.c \
	bench/tune/stress.c \
	bench/tune/tune.h \
	bench/tune/verdict.c bench/tune/verdict.h
