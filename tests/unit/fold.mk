check_PROGRAMS += tests/unit/fold
TESTS += tests/unit/fold
tests_unit_fold_SOURCES = tests/unit/fold.c tests/unit/fold_scalar.c tests/unit/fold_scalar.h
tests_unit_fold_LDADD = collectives/fold/libfold.la $(CMOCKA_LIBS) -lm
