include_HEADERS += include/gpucoll_handles.h
libgpucoll_la_SOURCES += bindings/handles.c

include bindings/fortran/local.mk
include bindings/python/local.mk
