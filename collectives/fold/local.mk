noinst_LTLIBRARIES += collectives/fold/libfold.la
collectives_fold_libfold_la_SOURCES = collectives/types.c collectives/types.h collectives/fold/fold.h
