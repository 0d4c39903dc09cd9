/* What libgpucoll_mpi writes to standard error, as far as GPUCOLL_LOG asks. */
#ifndef GM_REPORT_H
#define GM_REPORT_H

#include "bindings/mpi/call.h"

enum gm_log_level { GM_LOG_ERROR, GM_LOG_WARN, GM_LOG_INFO };

enum gm_path { GM_BY_MPI, GM_ON_HOST, GM_ON_DEVICE, GM_PATHS };

void gm_log(enum gm_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

struct gm_name {
    char text[32];
};

struct gm_name gm_name_of(enum gm_kind kind, bool is_nonblocking);

void gm_report_count(enum gm_kind kind, enum gm_path path);
void gm_report_count_nonblocking(enum gm_kind kind, enum gm_path path);

/* A device message has been sent: through the host, or on the GPU. */
void gm_report_message(enum gm_path path);

/* This rank's calls of each collective, then of all, and its device messages. */
void gm_report_counts(int rank);

#endif
