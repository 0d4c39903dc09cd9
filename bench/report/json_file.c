#include "bench/report/json_file.h"

#include <errno.h>
#include <string.h>

#include "bench/common/job.h"

struct gc_json bench_json;
static const char *file_name;

void bench_json_open(const char *path)
{
    if (!path)
        return;
    file_name = path;
    if (bench_job.rank == 0)
        bench_json.file = fopen(path, "we");
    bench_require(bench_json.file || bench_job.rank != 0, "cannot write %s: %s. Give -J another file.", path,
                  strerror(errno));
    gc_json_object(&bench_json, NULL);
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
