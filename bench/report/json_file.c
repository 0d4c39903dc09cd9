#include "bench/report/json_file.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/cli/options.h"
#include "bench/common/job.h"

_Thread_local struct gc_json bench_json;
static _Thread_local const char *file_name;

/* As nccl-tests does: keep an earlier run's file, by adding .0, .1 and so on, and go on without if none can be made. */
static FILE *open_beside(const char *path)
{
    char name[PATH_MAX + 16];
    struct stat status;
    snprintf(name, sizeof name, "%s", path);
    FILE *file = fopen(path, stat(path, &status) == 0 && !S_ISREG(status.st_mode) ? "we" : "wxe");
    for (int number = 0; !file && errno == EEXIST; number++) {
        snprintf(name, sizeof name, "%s.%d", path, number);
        file = fopen(name, "wxe");
    }
    if (file)
        bench_print("# Writing JSON output to %s\n", name);
    else
        bench_print("# skipping json output; %s not accessible\n", name);
    return file;
}

void bench_json_open(const char *path)
{
    if (!path)
        return;
    file_name = path;
    if (bench_is_first())
        bench_json.file = bench_options.is_perf ? open_beside(path) : fopen(path, "we");
    bench_require(bench_json.file || !bench_is_first() || bench_options.is_perf,
                  "cannot write %s: %s. Give -J another file.", path, strerror(errno));
    gc_json_object(&bench_json, NULL);
}

void bench_json_truth(const char *key, bool value)
{
    if (bench_options.is_perf)
        gc_json_string(&bench_json, key, value ? "true" : "false");
    else
        gc_json_bool(&bench_json, key, value);
}

void bench_json_close(void)
{
    if (!file_name)
        return;
    bool written = true;
    if (bench_json.file) {
        gc_json_end(&bench_json);
        written = !ferror(bench_json.file);
        written = fclose(bench_json.file) == 0 && written;
        bench_json.file = NULL;
    }
    bench_require(written, "cannot write %s: %s. Give -J another file.", file_name, strerror(errno));
}
