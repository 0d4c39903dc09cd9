/* The file of -J. */
#ifndef BENCH_REPORT_JSON_FILE_H
#define BENCH_REPORT_JSON_FILE_H

#include "runtime/base/json.h"

/* Only rank 0 has a file, and only with -J. Elsewhere, writing to this does nothing. */
extern _Thread_local struct gc_json bench_json;

/* Both are collective. They open and close the outermost object. */
void bench_json_open(const char *path);
void bench_json_close(void);

/* A boolean; or under the names of nccl-tests, its string "true" or "false". */
void bench_json_truth(const char *key, bool value);

#endif
