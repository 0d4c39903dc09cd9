# The man pages come from each command's --help, and the API reference from the headers, so neither can drift.
if HAVE_HELP2MAN
nodist_man1_MANS = gpurun.1 gpucoll-info.1 gpucoll-bench.1 gpucoll-tune.1
CLEANFILES += $(nodist_man1_MANS)
endif

help_to_man = $(AM_V_GEN)$(HELP2MAN) --no-info --source='$(PACKAGE_STRING)' --include=$(srcdir)/docs/commands.h2m --output=$@

gpurun.1: launcher/gpurun$(EXEEXT) docs/commands.h2m
	$(help_to_man) --name='start an MPI job with a GPU for each rank' launcher/gpurun$(EXEEXT)
gpucoll-bench.1: bench/gpucoll-bench$(EXEEXT) docs/commands.h2m
	$(help_to_man) --name='time and check a collective' bench/gpucoll-bench$(EXEEXT)
gpucoll-tune.1: bench/gpucoll-tune$(EXEEXT) docs/commands.h2m
	$(help_to_man) --name='find where the peer kernels beat NCCL on this node' bench/gpucoll-tune$(EXEEXT)
gpucoll-info.1: launcher/gpucoll-info$(EXEEXT) docs/commands.h2m
	$(help_to_man) --name='show what gpucoll finds on this machine' launcher/gpucoll-info$(EXEEXT)

html-local:
	@command -v doxygen >/dev/null || { echo 'The API reference needs Doxygen. Install doxygen.' >&2; exit 1; }
	$(AM_V_GEN)rm -rf html && SOURCE='$(abs_top_srcdir)' VERSION='$(VERSION)' doxygen $(srcdir)/docs/Doxyfile

.PHONY: clean-html
clean-local: clean-html
clean-html:
	rm -rf html
