/* What libgpucoll_mpi writes to standard error, as far as GPUCOLL_LOG asks. */
#ifndef GM_REPORT_H
#define GM_REPORT_H

#include "bindings/mpi/call.h"

enum gm_log_level { GM_LOG_ERROR, GM_LOG_WARN, GM_LOG_INFO };

enum gm_path { GM_BY_MPI, GM_ON_HOST, GM_ON_DEVICE, GM_PATHS };

void gm_log(enum gm_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

void gm_report_count(enum gm_kind kind, enum gm_path path);

/* This rank's calls of each collective, and then of all. */
void gm_report_counts(int rank);

#endif
