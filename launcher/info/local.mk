# It links the library's objects, since it reports what only the loaders know.
bin_PROGRAMS += launcher/gpucoll-info
launcher_gpucoll_info_SOURCES = \
	launcher/info/check.c \
	launcher/info/machine.c launcher/info/machine.h \
	launcher/info/main.c \
	launcher/info/node_diff.c \
	launcher/info/print.c launcher/info/print.h \
	launcher/info/sections.h \
	launcher/info/self_test.c launcher/info/self_test.h \
	launcher/info/settings.c \
	launcher/info/summary.c \
	launcher/info/topology.c \
	launcher/info/tuning.c \
	launcher/info/world.c launcher/info/world.h
launcher_gpucoll_info_LDADD = launcher/libgpurun.la collectives/libcore.la

EXTRA_DIST += docs/info.md
