check_PROGRAMS += tests/unit/reduce
TESTS += tests/unit/reduce
tests_unit_reduce_SOURCES = tests/unit/reduce.c tests/unit/reduce_scalar.c tests/unit/reduce_scalar.h
tests_unit_reduce_LDADD = collectives/reduce/cpu/libreduce.la $(CMOCKA_LIBS) -lm
