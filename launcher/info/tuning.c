/* The file that GPUCOLL_TUNING names. Whether it suits the GPUs is known only once a job has chosen them. */
#include "collectives/routing/tuning.h"

#include <stdio.h>

#include "launcher/info/sections.h"

static void print_text(const char *path, const struct gc_tuning *tuning)
{
    char tables[GC_TUNING_SUMMARY];

    printf("%-*s", GC_INFO_LABEL, "tuning");
    if (tuning) {
        printf("%s reads, and has %s\n", path, gc_tuning_summarize(tuning, tables));
    } else {
        printf("the file does not read, so jobs ignore it:\n%*s", GC_INFO_LABEL, "");
        gc_info_paragraph(GC_INFO_LABEL, gpucoll_last_error());
    }
}

static void write_json(struct gc_json *json, const char *path, const struct gc_tuning *tuning)
{
    gc_json_object(json, "tuning");
    gc_info_write_text(json, "path", path);
    if (!tuning)
        gc_info_write_error(json, gpucoll_last_error());
    gc_json_array(json, "ranks");
    for (int i = 0; tuning && i < tuning->table_count; i++)
        gc_json_number(json, NULL, tuning->tables[i].ranks);
    gc_json_end(json);
    gc_json_end(json);
}

bool gc_info_tuning(const char *path, struct gc_json *json)
{
    struct gc_tuning tuning = {0};
    const bool reads = gc_tuning_read(&tuning, path) == GPUCOLL_OK;

    if (json)
        write_json(json, path, reads ? &tuning : NULL);
    else
        print_text(path, reads ? &tuning : NULL);
    return reads;
}
