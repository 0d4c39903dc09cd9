noinst_LTLIBRARIES += runtime/libdebug.la
runtime_libdebug_la_SOURCES = \
	runtime/debug/site.c runtime/debug/site.h \
	runtime/debug/stack.h
