include_HEADERS += include/gpucoll_handles.h include/gpucoll_nccl_rules.h include/gpucoll_watch.h

include bindings/fortran/local.mk
include bindings/python/local.mk
