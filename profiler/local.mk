# The collector of a profile, which is part of gpurun.
noinst_LTLIBRARIES += profiler/libprofiler.la
profiler_libprofiler_la_LIBADD = runtime/libruntime.la
profiler_libprofiler_la_SOURCES = \
	profiler/arrivals.c profiler/arrivals.h \
	profiler/blame.c profiler/blame.h \
	profiler/clock.c profiler/clock.h \
	profiler/collector.c profiler/collector.h \
	profiler/election.c profiler/election.h \
	profiler/intake.c profiler/intake.h \
	profiler/profile.c profiler/profile.h \
	profiler/queue.c profiler/queue.h \
	profiler/report/advice.c \
	profiler/report/files.c \
	profiler/report/findings.c profiler/report/findings.h \
	profiler/report/json.c \
	profiler/report/page.c \
	profiler/report/summary.c \
	profiler/report/trace.c \
	profiler/slices.c profiler/slices.h \
	profiler/unfinished.c profiler/unfinished.h \
	profiler/waits.c profiler/waits.h

profiler_page = profiler/report/page.css profiler/report/page.html profiler/report/page.js
profiler/report/page.lo: $(profiler_page)
EXTRA_DIST += $(profiler_page) docs/profile.md docs/profile.png
