check_PROGRAMS += tests/unit/settings
TESTS += tests/unit/settings
tests_unit_settings_SOURCES = tests/unit/settings.c
tests_unit_settings_LDADD = runtime/libbase.la $(CMOCKA_LIBS)
