check_PROGRAMS += tests/unit/census tests/unit/plan
TESTS += tests/unit/census tests/unit/plan
tests_unit_census_LDADD = collectives/libcore.la $(MPI_LIBS) $(CMOCKA_LIBS)
tests_unit_plan_LDADD = collectives/libcore.la $(MPI_LIBS) $(CMOCKA_LIBS)
