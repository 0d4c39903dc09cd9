noinst_LTLIBRARIES += collectives/reduce/cpu/libreduce.la
collectives_reduce_cpu_libreduce_la_SOURCES = \
	collectives/reduce/exact.h collectives/reduce/exact_form.h \
	collectives/reduce/extended_types.h \
	collectives/call/types.c collectives/call/types.h \
	collectives/reduce/cpu/reduce.c collectives/reduce/cpu/reduce.h \
	collectives/reduce/cpu/exact.c collectives/reduce/cpu/exact.h \
	collectives/reduce/cpu/exact_blocks.h \
	collectives/reduce/cpu/float_mode.h \
	collectives/reduce/cpu/isa.h \
	collectives/reduce/cpu/lanes.h \
	collectives/reduce/cpu/loops.h \
	collectives/reduce/cpu/slices.h \
	collectives/reduce/cpu/vector.h \
	collectives/reduce/cpu/avx2.c \
	collectives/reduce/cpu/avx512.c \
	collectives/reduce/cpu/generic.c \
	collectives/reduce/cpu/neon.c \
	collectives/reduce/cpu/extended_types.c
