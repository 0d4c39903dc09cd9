# The commands of nccl-tests, as links to gpucoll-bench, which reads its collective from the name that started it.
perf_names = all_gather all_reduce alltoall alltoallv broadcast gather hypercube reduce reduce_scatter scatter sendrecv

.PHONY: install-perf-names uninstall-perf-names
install-exec-local: install-perf-names
install-perf-names:
	$(MKDIR_P) '$(DESTDIR)$(pkglibexecdir)' '$(DESTDIR)$(bindir)'
	for name in $(perf_names); do \
		ln -sfr '$(DESTDIR)$(bindir)'/"$$(echo gpucoll-bench | $(SED) '$(transform)')" \
			'$(DESTDIR)$(pkglibexecdir)'/$${name}_perf || exit; \
	done

uninstall-local: uninstall-perf-names
uninstall-perf-names:
	for name in $(perf_names); do rm -f '$(DESTDIR)$(pkglibexecdir)'/$${name}_perf; done
