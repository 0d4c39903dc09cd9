#include "runtime/base/settings.h"

#include <locale.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "GPUCOLL_"
#define SPACES " \t\r\n"
#define DIGITS "0123456789"

/* How a field is read from trimmed text that is not empty, and written back. A failed parse leaves it alone. */
struct gc_setting_type {
    bool (*parse)(const char *text, void *field);
    void (*format)(const void *field, char *text, size_t size);
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* tolower() follows the program's locale, and in a Turkish one "IPC" is not "ipc". */
static int lower(int c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* The place of `length` bytes of `text` among lower-case `words`, which end with NULL; else -1. */
static int find_word(const char *text, size_t length, const char *const *words)
{
    for (int i = 0; words[i]; i++) {
        size_t same = 0;

        while (same < length && lower(text[same]) == words[i][same])
            same++;
        if (same == length && !words[i][same])
            return i;
    }
    return -1;
}

static bool parse_word(const char *text, const char *const *words, int *index)
{
    *index = find_word(text, strlen(text), words);
    return *index >= 0;
}

static bool parse_backends(const char *text, void *field)
{
    static const char *const names[] = {"ipc", "nccl", "shm", "mpi", "peer", NULL};
    char list[GC_BACKENDS_MAX] = "";
    unsigned seen = 0;
    size_t used = 0;

    for (text += strspn(text, "," SPACES); *text; text += strspn(text, "," SPACES)) {
        const size_t length = strcspn(text, "," SPACES);
        const int index = find_word(text, length, names);

        if (index < 0)
            return false;
        if (!(seen & 1U << index))
            used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? "," : "", names[index]);
        seen |= 1U << index;
        text += length;
    }
    if (used)
        memcpy(field, list, sizeof list);
    return used > 0;
}

static bool parse_path(const char *text, void *field)
{
    snprintf(field, PATH_MAX, "%s", text);
    return true;
}

static bool parse_library(const char *text, void *field)
{
    return parse_path(parse_word(text, (const char *const[]){GC_NO_LIBRARY, NULL}, &(int){0}) ? GC_NO_LIBRARY : text,
                      field);
}

static void format_string(const void *field, char *text, size_t size)
{
    snprintf(text, size, "%s", (const char *)field);
}

static bool parse_count(const char *text, void *field)
{
    const size_t digits = strspn(text, DIGITS);

    if (text[digits] || digits > 9)
        return false;
    *(int *)field = (int)strtol(text, NULL, 10);
    return true;
}

static void format_count(const void *field, char *text, size_t size)
{
    snprintf(text, size, "%d", *(const int *)field);
}

static bool parse_device(const char *text, void *field)
{
    static const char *const words[] = {"auto", "none", NULL};
    int index = 0;

    if (!parse_word(text, words, &index))
        return parse_count(text, field);
    *(int *)field = index ? GPUCOLL_DEVICE_NONE : GC_DEVICE_AUTO;
    return true;
}

static void format_device(const void *field, char *text, size_t size)
{
    const int device = *(const int *)field;

    if (device >= 0)
        snprintf(text, size, "%d", device);
    else
        snprintf(text, size, "%s", device == GC_DEVICE_AUTO ? "auto" : "none");
}

static bool parse_flag(const char *text, void *field)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on", NULL};
    int index = 0;

    if (!parse_word(text, words, &index))
        return false;
    *(bool *)field = index % 2;
    return true;
}

static void format_flag(const void *field, char *text, size_t size)
{
    snprintf(text, size, "%d", *(const bool *)field);
}

/* Make "0.5" a half on this thread, whatever locale the program has chosen. Returns what leave_c_locale() needs. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t before)
{
    locale_t ours = uselocale(before);

    if (ours != before)
        freelocale(ours);
}

static bool parse_seconds(const char *text, void *field)
{
    static const char *const words[] = {"none", "never", NULL};
    double seconds = 0;
    int index = 0;

    if (!parse_word(text, words, &index)) {
        locale_t before = enter_c_locale();
        char *end = NULL;

        seconds = strtod(text, &end);
        leave_c_locale(before);
        if (*end || *text == '-' || text[strspn(text, DIGITS ".eE+-")] || !isfinite(seconds))
            return false;
    }
    *(double *)field = seconds;
    return true;
}

static void format_seconds(const void *field, char *text, size_t size)
{
    const double seconds = *(const double *)field;
    locale_t before = enter_c_locale();

    if (seconds > 0)
        snprintf(text, size, "%.15g", seconds);
    else
        snprintf(text, size, "none");
    leave_c_locale(before);
}

static const char *const fault_words[] = {[GC_ON_FAULT_ABORT] = "abort", [GC_ON_FAULT_RETURN] = "return", NULL};

static bool parse_on_fault(const char *text, void *field)
{
    int index = 0;

    if (!parse_word(text, fault_words, &index))
        return false;
    *(enum gc_on_fault *)field = (enum gc_on_fault)index;
    return true;
}

static void format_on_fault(const void *field, char *text, size_t size)
{
    format_string(fault_words[*(const enum gc_on_fault *)field], text, size);
}

static const char *const log_words[] = {
    [GC_LOG_ERROR] = "error", [GC_LOG_WARN] = "warn", [GC_LOG_INFO] = "info", [GC_LOG_DEBUG] = "debug", NULL,
};

static bool parse_log(const char *text, void *field)
{
    int index = 0;

    if (!parse_word(text, log_words, &index))
        return false;
    *(enum gc_log_level *)field = (enum gc_log_level)index;
    return true;
}

static void format_log(const void *field, char *text, size_t size)
{
    format_string(log_words[*(const enum gc_log_level *)field], text, size);
}

#define FIELD(field, parse, format)                                                        \
    .offset = offsetof(struct gc_settings, field), .type = &(const struct gc_setting_type) \
    {                                                                                      \
        parse, format                                                                      \
    }

/* clang-format off */
const struct gc_setting gc_setting_table[GC_SETTING_COUNT] = {
    [GC_SETTING_BACKENDS] = {
        .name = PREFIX "BACKENDS", .preset = "ipc,nccl,shm,mpi", .shared = true,
        .accepts = "one or more of ipc, nccl, shm, mpi and peer, with commas between them",
        .help = "The back ends to use, best first. One that any rank lacks is skipped by all.",
        FIELD(backends, parse_backends, format_string)},
    [GC_SETTING_DEVICE] = {
        .name = PREFIX "DEVICE", .preset = "auto",
        .accepts = "auto, none or a CUDA ordinal such as 0",
        .help = "This rank's GPU. With none, only host buffers work, and CUDA is never touched.",
        FIELD(device, parse_device, format_device)},
    [GC_SETTING_MPI_LIBRARY] = {
        .name = PREFIX "MPI_LIBRARY", .preset = "",
        .accepts = "the path of a file, or none",
        .help = "The MPI to load into a program that has none. Unset, it is the launcher's.",
        FIELD(mpi_library, parse_library, format_string)},
    [GC_SETTING_NCCL_LIBRARY] = {
        .name = PREFIX "NCCL_LIBRARY", .preset = "",
        .accepts = "the absolute path of a file or a folder",
        .help = "The NCCL to load; no other is tried. Unset, NCCL is searched for.",
        FIELD(nccl_library, parse_path, format_string)},
    [GC_SETTING_NCCL_P2P_RANKS] = {
        .name = PREFIX "NCCL_P2P_RANKS", .preset = "1024", .shared = true,
        .accepts = "a number of ranks, or 0",
        .help = "The most ranks whose every pair NCCL connects. Between more, messages go through the host.",
        FIELD(nccl_p2p_ranks, parse_count, format_count)},
    [GC_SETTING_TUNING] = {
        .name = PREFIX "TUNING", .preset = "",
        .accepts = "the path of a file from gpucoll-tune",
        .help = "Which calls go to peer and not to NCCL, between the GPUs of one node. Unset, none does.",
        FIELD(tuning, parse_path, format_string)},
    [GC_SETTING_REPRODUCIBLE] = {
        .name = PREFIX "REPRODUCIBLE", .preset = "0", .shared = true,
        .accepts = "0 or 1",
        .help = "With 1, reductions go in rank order, and give the same bits on every back end.",
        FIELD(reproducible, parse_flag, format_flag)},
    [GC_SETTING_SYMMETRIC] = {
        .name = PREFIX "SYMMETRIC", .preset = "0", .shared = true,
        .accepts = "0 or 1",
        .help = "With 1, the program promises that all ranks pass their registered buffers alike, and NCCL registers them too.",
        FIELD(symmetric, parse_flag, format_flag)},
    [GC_SETTING_WARN_AFTER] = {
        .name = PREFIX "WARN_AFTER", .preset = "60",
        .accepts = "seconds such as 60 or 0.5, or none",
        .help = "How long a wait lasts before a warning.",
        FIELD(warn_after, parse_seconds, format_seconds)},
    [GC_SETTING_TIMEOUT] = {
        .name = PREFIX "TIMEOUT", .preset = "none",
        .accepts = "seconds such as 60 or 0.5, or none",
        .help = "How long a wait lasts before it is a fault.",
        FIELD(timeout, parse_seconds, format_seconds)},
    [GC_SETTING_ON_FAULT] = {
        .name = PREFIX "ON_FAULT", .preset = "abort",
        .accepts = "abort or return",
        .help = "Whether a fault ends the job, as in MPI, or comes back to the caller as an error.",
        FIELD(on_fault, parse_on_fault, format_on_fault)},
    [GC_SETTING_PROFILE] = {
        .name = PREFIX "PROFILE", .preset = "",
        .accepts = "the path of a folder",
        .help = "Where to write a profile of the job's calls. Unset, none is taken.",
        FIELD(profile, parse_path, format_string)},
    [GC_SETTING_LOG] = {
        .name = PREFIX "LOG", .preset = "warn",
        .accepts = "error, warn, info or debug",
        .help = "What goes to standard error. With info, the libraries, devices and routes do.",
        FIELD(log, parse_log, format_log)},
};
/* clang-format on */

/* `source` is what the message calls the value. A blank one is as good as none. */
static gpucoll_status_t assign(struct gc_settings *settings, enum gc_setting_id id, const char *text,
                               enum gc_origin origin, const char *source)
{
    const struct gc_setting *setting = &gc_setting_table[id];
    const char *start = text ? text + strspn(text, SPACES) : "";
    size_t length = strlen(start);
    char trimmed[PATH_MAX];

    while (length && strchr(SPACES, start[length - 1]))
        length--;
    if (!length)
        return GPUCOLL_OK;
    if (length >= sizeof trimmed)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s is too long, at %zu bytes.\nUse %s.", source, length,
                       setting->accepts);
    snprintf(trimmed, sizeof trimmed, "%.*s", (int)length, start);
    if (!setting->type->parse(trimmed, (char *)settings + setting->offset))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s cannot be \"%.200s\".\nUse %s.", source, trimmed, setting->accepts);
    settings->origin[id] = origin;
    return GPUCOLL_OK;
}

gpucoll_status_t gc_settings_parse(struct gc_settings *settings, enum gc_setting_id id, const char *text)
{
    return assign(settings, id, text, GC_FROM_ENVIRONMENT, gc_setting_table[id].name);
}

static gpucoll_status_t check_config(const gpucoll_config_t *config)
{
    if (config->size < offsetof(gpucoll_config_t, on_fault))
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "config was not initialised: its size is %zu.\n"
                       "Start from gpucoll_config_t config = GPUCOLL_CONFIG_INIT;",
                       config->size);
    if (config->device < GPUCOLL_DEVICE_NONE && config->device != GPUCOLL_UNSET)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "config.device cannot be %d.\nUse a CUDA ordinal or GPUCOLL_DEVICE_NONE.",
                       config->device);
    if (config->reproducible != 0 && config->reproducible != 1 && config->reproducible != GPUCOLL_UNSET)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "config.reproducible cannot be %d.\nUse 0 or 1.", config->reproducible);
    if (!(config->timeout >= 0) && config->timeout != GPUCOLL_UNSET)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "config.timeout cannot be %g.\nUse seconds, or 0 for no limit.",
                       config->timeout);
    if (config->on_fault != GPUCOLL_UNSET && config->on_fault != GPUCOLL_ON_FAULT_ABORT &&
        config->on_fault != GPUCOLL_ON_FAULT_RETURN && config->on_fault != 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "config.on_fault cannot be %d.\nUse GPUCOLL_ON_FAULT_ABORT or GPUCOLL_ON_FAULT_RETURN.",
                       config->on_fault);
    if (config->name && strlen(config->name) >= GC_NAME_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "config.name is too long, at %zu bytes.\nUse at most %d.",
                       strlen(config->name), GC_NAME_MAX - 1);
    return GPUCOLL_OK;
}

static gpucoll_status_t apply_config(struct gc_settings *settings, const gpucoll_config_t *config)
{
    const gpucoll_status_t status = check_config(config);

    if (status != GPUCOLL_OK)
        return status;
    if (config->device != GPUCOLL_UNSET) {
        settings->device = config->device;
        settings->origin[GC_SETTING_DEVICE] = GC_FROM_CONFIG;
    }
    if (config->reproducible != GPUCOLL_UNSET) {
        settings->reproducible = config->reproducible;
        settings->origin[GC_SETTING_REPRODUCIBLE] = GC_FROM_CONFIG;
    }
    if (config->timeout != GPUCOLL_UNSET) {
        settings->timeout = isfinite(config->timeout) ? config->timeout : 0;
        settings->origin[GC_SETTING_TIMEOUT] = GC_FROM_CONFIG;
    }
    if (config->on_fault > 0) {
        settings->on_fault = config->on_fault == GPUCOLL_ON_FAULT_RETURN ? GC_ON_FAULT_RETURN : GC_ON_FAULT_ABORT;
        settings->origin[GC_SETTING_ON_FAULT] = GC_FROM_CONFIG;
    }
    if (config->name)
        snprintf(settings->name, sizeof settings->name, "%s", config->name);
    return assign(settings, GC_SETTING_BACKENDS, config->backends, GC_FROM_CONFIG, "config.backends");
}

gpucoll_status_t gc_settings_load(struct gc_settings *settings, const gpucoll_config_t *config)
{
    gpucoll_config_t own = GPUCOLL_CONFIG_INIT;
    gpucoll_status_t status = GPUCOLL_OK;

    own.size = 0;
    memset(settings, 0, sizeof *settings);
    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++)
        assign(settings, id, gc_setting_table[id].preset, GC_FROM_DEFAULT, "a default");
    /* The configs of all releases begin alike, and a field that one lacks is unset. */
    if (config)
        status = apply_config(settings, memcpy(&own, config, smaller(config->size, sizeof own)));
    /* A variable that the config overrides is not read, so it cannot be wrong. */
    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++)
        if (settings->origin[id] != GC_FROM_CONFIG &&
            gc_settings_parse(settings, id, secure_getenv(gc_setting_table[id].name)) != GPUCOLL_OK)
            status = GPUCOLL_ERR_ARGUMENT;
    gc_log_set_level(settings->log);
    return status;
}

const char *gc_settings_format(const struct gc_settings *settings, enum gc_setting_id id, char *text, size_t size)
{
    gc_setting_table[id].type->format((const char *)settings + gc_setting_table[id].offset, text, size);
    return text;
}

enum gc_setting_id gc_settings_difference(const struct gc_settings *a, const struct gc_settings *b)
{
    char ours[PATH_MAX];
    char theirs[PATH_MAX];

    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++)
        if (gc_setting_table[id].shared &&
            strcmp(gc_settings_format(a, id, ours, sizeof ours), gc_settings_format(b, id, theirs, sizeof theirs)) != 0)
            return id;
    return GC_SETTING_COUNT;
}

/* The edits that turn `length` bytes of `typed` into a setting's `name`. Letters left off its end count for half. */
static size_t distance(const char *typed, size_t length, const char *name)
{
    const size_t columns = strlen(name);
    size_t row[GC_NAME_MAX] = {0};
    size_t best = (size_t)-1;

    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; i < length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= columns; j++) {
            const size_t swap = diagonal + (lower(typed[i]) != lower(name[j - 1]));

            diagonal = row[j];
            row[j] = smaller(swap, smaller(row[j], row[j - 1]) + 1);
        }
    }
    for (size_t j = 0; j <= columns; j++)
        best = smaller(best, 2 * row[j] + columns - j);
    return best;
}

const char *gc_settings_misspelt(const char *variable)
{
    const size_t length = strcspn(variable, "=");
    const char *nearest = NULL;
    size_t least = (size_t)-1;

    if (strncmp(variable, PREFIX, strlen(PREFIX)) != 0)
        return NULL;
    for (enum gc_setting_id id = 0; id < GC_SETTING_COUNT; id++) {
        const char *name = gc_setting_table[id].name;
        const size_t edits = distance(variable, length, name);

        if (strlen(name) == length && strncmp(variable, name, length) == 0)
            return NULL;
        if (edits < least) {
            least = edits;
            nearest = name;
        }
    }
    return nearest;
}

void gc_settings_warn_unknown(void)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    if (atomic_flag_test_and_set(&warned))
        return;
    for (char **variable = environ; variable && *variable; variable++) {
        const char *nearest = gc_settings_misspelt(*variable);

        if (nearest)
            gc_log(GC_LOG_WARN, "%.*s is not a setting, and is ignored. The nearest is %s.",
                   (int)smaller(strcspn(*variable, "="), 100), *variable, nearest);
    }
}
