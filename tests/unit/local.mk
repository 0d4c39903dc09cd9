check_PROGRAMS += tests/unit/rank_table tests/unit/plan
TESTS += tests/unit/rank_table tests/unit/plan
tests_unit_rank_table_LDADD = collectives/libcore.la $(CMOCKA_LIBS)
tests_unit_plan_LDADD = collectives/libcore.la $(CMOCKA_LIBS)

check_PROGRAMS += tests/unit/cpu_quota
TESTS += tests/unit/cpu_quota
tests_unit_cpu_quota_LDADD = runtime/libbase.la $(CMOCKA_LIBS)

check_PROGRAMS += tests/unit/shm_lines
TESTS += tests/unit/shm_lines
tests_unit_shm_lines_LDADD = collectives/libcore.la $(CMOCKA_LIBS)
tests_unit_shm_lines_LDFLAGS = -Wl,--wrap=gc_backoff
