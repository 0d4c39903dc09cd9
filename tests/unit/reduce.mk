check_PROGRAMS += tests/unit/reduce
TESTS += tests/unit/reduce
tests_unit_reduce_SOURCES = tests/unit/reduce.c tests/unit/reduce_scalar.c tests/unit/reduce_scalar.h
tests_unit_reduce_LDADD = collectives/reduce/cpu/libreduce.la $(CMOCKA_LIBS) -lm

check_PROGRAMS += tests/unit/exact
TESTS += tests/unit/exact
tests_unit_exact_SOURCES = tests/unit/exact.c tests/suite/rational.c tests/suite/terms.c
tests_unit_exact_LDADD = collectives/reduce/cpu/libreduce.la $(CMOCKA_LIBS) -lgmp -lm
