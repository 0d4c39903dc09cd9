# A program that uses it links runtime/libruntime.la, and takes from there only the files of runtime/base.
noinst_LTLIBRARIES += runtime/libdebug.la
runtime_libdebug_la_SOURCES = \
	runtime/debug/binary.c runtime/debug/binary.h \
	runtime/debug/caller.c runtime/debug/caller.h \
	runtime/debug/errand.c runtime/debug/errand.h \
	runtime/debug/libdw.c runtime/debug/libdw.h \
	runtime/debug/lookup.c runtime/debug/lookup.h \
	runtime/debug/names.c runtime/debug/names.h \
	runtime/debug/native_stack.c \
	runtime/debug/outline.c runtime/debug/outline.h \
	runtime/debug/python_stack.c \
	runtime/debug/site.c runtime/debug/site.h \
	runtime/debug/source.c \
	runtime/debug/stack.c runtime/debug/stack.h \
	runtime/debug/stack_frames.h \
	runtime/debug/text.c runtime/debug/text.h
