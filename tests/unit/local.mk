check_PROGRAMS += tests/unit/rank_table tests/unit/plan
TESTS += tests/unit/rank_table tests/unit/plan
tests_unit_rank_table_LDADD = collectives/libcore.la $(CMOCKA_LIBS)
tests_unit_plan_LDADD = collectives/libcore.la $(CMOCKA_LIBS)
