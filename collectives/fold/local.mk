noinst_LTLIBRARIES += collectives/fold/libfold.la
collectives_fold_libfold_la_SOURCES = \
	collectives/rare.h \
	collectives/types.c collectives/types.h \
	collectives/fold/fold.c collectives/fold/fold.h \
	collectives/fold/float_mode.h \
	collectives/fold/isa.h \
	collectives/fold/lanes.h \
	collectives/fold/loops.h \
	collectives/fold/vector.h \
	collectives/fold/avx2.c \
	collectives/fold/avx512.c \
	collectives/fold/generic.c \
	collectives/fold/neon.c \
	collectives/fold/rare.c
