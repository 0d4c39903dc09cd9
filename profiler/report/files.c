/* The profile's folder. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profiler/report/findings.h"

static gpucoll_status_t refuse(const char *action, const char *path)
{
    return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot %s %.2000s: %s.\nGive the profile another folder.", action, path,
                   strerror(errno));
}

gpucoll_status_t gc_report_prepare(const char *folder)
{
    char path[PATH_MAX + 2];

    snprintf(path, sizeof path, "%s/", folder);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST)
            return refuse("make the folder", path);
        *slash = '/';
    }
    return access(path, W_OK | X_OK) == 0 ? GPUCOLL_OK : refuse("write in the folder", folder);
}

static gpucoll_status_t write_file(const struct gc_findings *findings, const char *folder, const char *name,
                                   void (*write)(const struct gc_findings *, FILE *))
{
    char path[PATH_MAX + 32], draft[PATH_MAX + 64];
    gpucoll_status_t status = GPUCOLL_OK;
    FILE *file;

    snprintf(path, sizeof path, "%s/%s", folder, name);
    snprintf(draft, sizeof draft, "%s/.%s.%d", folder, name, getpid());
    unlink(draft);
    if ((file = fopen(draft, "wxe")) != NULL)
        write(findings, file);
    if (!file || (ferror(file) | fclose(file)) || rename(draft, path) != 0) {
        status = refuse("write", path);
        unlink(draft);
    }
    return status;
}

/* In one piece, since the job may still be writing too. */
static void print_summary(const struct gc_findings *findings, const char *folder, FILE *file)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = gc_profile_check(open_memstream(&text, &size));

    gc_write_summary(findings, folder, memory);
    if (fclose(memory) == 0)
        fwrite(text, 1, size, file);
    free(text);
}

static bool holds_profile(const char *folder)
{
    char path[PATH_MAX + 32];

    snprintf(path, sizeof path, "%s/profile.json", folder);
    return access(path, F_OK) == 0;
}

/* The largest comes last, in case the disk is nearly full. */
gpucoll_status_t gc_report_write(struct gc_profile *profile, const char *folder, FILE *summary)
{
    struct gc_findings findings;
    gpucoll_status_t status = gc_report_prepare(folder);

    if (!profile->share_count && holds_profile(folder)) {
        if (summary)
            fprintf(summary, "gpucoll: no call was recorded, so the earlier profile in %s stays.\n", folder);
        return status;
    }
    gc_findings_make(&findings, profile);
    if (!status)
        status = write_file(&findings, folder, "profile.json", gc_write_json);
    if (!status)
        status = write_file(&findings, folder, "report.html", gc_write_page);
    if (!status)
        status = write_file(&findings, folder, "trace.json", gc_write_trace);
    if (summary)
        print_summary(&findings, status ? NULL : folder, summary);
    gc_findings_free(&findings);
    return status;
}
