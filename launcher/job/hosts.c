#include "launcher/job/hosts.h"

#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "launcher/common/strings.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define LINE_FORMS "Write one host on each line, as \"a\", \"a:4\", \"a slots=4\" or \"node[01-04]\"."

enum { NAME_MAX_LENGTH = 253, RANGE_DIGITS_MAX = 9, FILE_BYTES_MAX = 64 << 20 };

/* What one mention of a host says about it. 0 is "not said". */
struct counts {
    int slots;
    int max_slots;
};

const char *gc_hosts_own_name(struct gc_hosts *hosts)
{
    if (!hosts->own_name[0])
        gethostname(hosts->own_name, sizeof hosts->own_name - 1);
    return hosts->own_name;
}

static bool is_short_for(const char *name, const char *full)
{
    const size_t length = strlen(name);

    return strncasecmp(name, full, length) == 0 && (full[length] == '\0' || full[length] == '.');
}

static bool is_local(struct gc_hosts *hosts, const char *name)
{
    const char *own = gc_hosts_own_name(hosts);

    return is_short_for(name, "localhost.localdomain") || strcmp(name, "127.0.0.1") == 0 || is_short_for(name, own) ||
           is_short_for(own, name);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

/* An address has no domain to leave out. */
static size_t short_length(const char *name)
{
    return name[strspn(name, DIGITS ".")] ? strcspn(name, ".") : strlen(name);
}

static int compare_short_names(const void *a, const void *b)
{
    const size_t length = short_length(a), other = short_length(b);

    return length != other ? (length < other ? -1 : 1) : strncasecmp(a, b, length);
}

static struct gc_host *look_up(const char *name, void *const *tree, int (*compare)(const void *, const void *))
{
    char **found = tfind(name, tree, compare);

    return found ? (struct gc_host *)(*found - offsetof(struct gc_host, name)) : NULL;
}

static void note_form(struct gc_host *host, const char *name)
{
    char *longest = gc_format("%s", host->longest && strlen(host->longest) > strlen(name) ? host->longest : name);

    free(host->longest);
    host->longest = longest;
}

static bool may_be_one(const char *a, const char *b)
{
    return is_short_for(a, b) || is_short_for(b, a);
}

static gpucoll_status_t fail_ambiguous(const char *name)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "\"%.*s\" stands for more than one host here, \"%s\" among them.\n"
                   "Write each in full, or by its IP address if it has this host's short name.",
                   (int)short_length(name), name, name);
}

/* `*host` gets the one that was named before, in this form or a shorter or longer one, or NULL. */
static gpucoll_status_t find_host(struct gc_hosts *hosts, const char *name, struct gc_host **host)
{
    struct gc_host *similar;

    if (is_local(hosts, name)) {
        *host = hosts->local;
        return *host && (*host)->longest && is_short_for(hosts->own_name, name) && !may_be_one(name, (*host)->longest)
                   ? fail_ambiguous(name)
                   : GPUCOLL_OK;
    }
    hosts->has_name_clash |= compare_short_names(name, hosts->own_name) == 0;
    *host = look_up(name, &hosts->by_name, compare_names);
    similar = *host ? NULL : look_up(name, &hosts->by_short_name, compare_short_names);
    if (!similar)
        return GPUCOLL_OK;
    if (may_be_one(name, similar->longest ? similar->longest : similar->name)) {
        *host = similar;
        note_form(similar, similar->name);
        note_form(similar, name);
    } else {
        similar->shares_short_name = hosts->has_name_clash = true;
    }
    return similar->longest && similar->shares_short_name ? fail_ambiguous(name) : GPUCOLL_OK;
}

static struct gc_host *append_host(struct gc_hosts *hosts, const char *name)
{
    struct gc_host *host = gc_check_alloc(calloc(1, sizeof *host + strlen(name) + 1));

    memcpy(host->name, name, strlen(name) + 1);
    host->local = is_local(hosts, name);
    if (host->local)
        hosts->local = host;
    else
        gc_check_alloc(tsearch(host->name, &hosts->by_short_name, compare_short_names));
    if ((hosts->count & (hosts->count - 1)) == 0)
        hosts->items =
            gc_check_alloc(reallocarray(hosts->items, 2 * (size_t)hosts->count + 1, sizeof(struct gc_host *)));
    hosts->items[hosts->count++] = host;
    gc_check_alloc(tsearch(host->name, &hosts->by_name, compare_names));
    return host;
}

void gc_hosts_add_local(struct gc_hosts *hosts)
{
    append_host(hosts, gc_hosts_own_name(hosts))->slots = 1;
}

static gpucoll_status_t check_name(const char *name)
{
    if (!isalnum((unsigned char)*name))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%s\" is no host name, which starts with a letter or a digit.", name);
    if (name[strspn(name, GC_HOST_LETTERS)])
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "\"%s\" is no host name, which has only ASCII letters, digits, '.', '_' and '-'.", name);
    return GPUCOLL_OK;
}

static gpucoll_status_t add_host(struct gc_hosts *hosts, const char *name, struct counts counts)
{
    const int slots = counts.slots ? counts.slots : 1;
    struct gc_host *host;

    if (check_name(name) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (slots > GC_RANKS_MAX - hosts->slots)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "there are slots for more than 1,000,000 ranks, which is the limit.");
    if (find_host(hosts, name, &host) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (!host && hosts->count == GC_HOSTS_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "there are more than 100,000 hosts, which is the limit.");
    if (!host)
        host = append_host(hosts, name);
    if (host->local && is_short_for(hosts->own_name, name))
        note_form(host, name);
    host->counted = counts.slots || host->slots;
    /* A limit holds only if every mention of the host gives one. */
    host->max_slots = counts.max_slots && (host->max_slots || !host->slots) ? host->max_slots + counts.max_slots : 0;
    if (host->max_slots > GC_RANKS_MAX)
        host->max_slots = GC_RANKS_MAX;
    host->slots += slots;
    hosts->slots += slots;
    return GPUCOLL_OK;
}

struct range {
    long first, last;
    int width;
};

/* Read "07" or "01-04". Returns what follows, or NULL if it is neither. */
static const char *parse_range(const char *text, struct range *range)
{
    size_t digits = strspn(text, DIGITS);

    range->width = (int)digits;
    range->first = range->last = strtol(text, NULL, 10);
    if (digits > 0 && text[digits] == '-') {
        text += digits + 1;
        digits = strspn(text, DIGITS);
        range->last = strtol(text, NULL, 10);
    }
    text += digits;
    if (digits == 0 || digits > RANGE_DIGITS_MAX || range->first > range->last || (*text != ',' && *text != ']'))
        return NULL;
    return text;
}

/* Add each name that is `prefix` and then an expansion of `pattern`. */
static gpucoll_status_t expand(struct gc_hosts *hosts, const char *prefix, const char *pattern, struct counts counts)
{
    const char *bracket = strchrnul(pattern, '[');
    const char *close = strchr(bracket, ']');
    char name[NAME_MAX_LENGTH + RANGE_DIGITS_MAX + 1];
    const size_t length = strlen(prefix) + (size_t)(bracket - pattern);
    struct range range;

    if (length > NAME_MAX_LENGTH)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "a host name is longer than %d characters.", NAME_MAX_LENGTH);
    snprintf(name, sizeof name, "%s%.*s", prefix, (int)(bracket - pattern), pattern);
    if (!*bracket)
        return add_host(hosts, name, counts);
    for (const char *next = bracket; next != close;) {
        next = close ? parse_range(next + 1, &range) : NULL;
        if (!next)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%.80s\" is no range, such as [01-04] or [1,3,7-9].", bracket);
        for (long number = range.first; number <= range.last; number++) {
            snprintf(name + length, sizeof name - length, "%0*ld", range.width, number);
            if (expand(hosts, name, close + 1, counts) != GPUCOLL_OK)
                return GPUCOLL_ERR_ARGUMENT;
        }
    }
    return GPUCOLL_OK;
}

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isblank((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, BLANKS);
}

static gpucoll_status_t parse_slots(const char *text, int *slots)
{
    if (*slots)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "the number of slots is given twice.");
    if (!gc_parse_count(text, slots) || *slots < 1)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%.80s\" is no number of slots, which is 1 or more.", text);
    if (*slots > GC_RANKS_MAX)
        *slots = GC_RANKS_MAX + 1;
    return GPUCOLL_OK;
}

/* Read what follows the name: "slots=4 max_slots = 8". */
static gpucoll_status_t parse_keys(char *text, struct counts *counts)
{
    while (*(text += strspn(text, BLANKS))) {
        const char *key = text;
        const size_t length = strcspn(key, BLANKS "=");
        char *value = text + length + strspn(text + length, BLANKS);
        int *count = NULL;

        if (length == strlen("slots") && strncasecmp(key, "slots", length) == 0)
            count = &counts->slots;
        else if (length == strlen("max_slots") &&
                 (strncasecmp(key, "max_slots", length) == 0 || strncasecmp(key, "max-slots", length) == 0))
            count = &counts->max_slots;
        if (!count || *value != '=')
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%.80s\" after the host is not slots=N or max_slots=N.", key);
        value += 1 + strspn(value + 1, BLANKS);
        text = value + strcspn(value, BLANKS);
        if (*text)
            *text++ = '\0';
        if (parse_slots(value, count) != GPUCOLL_OK)
            return GPUCOLL_ERR_ARGUMENT;
    }
    return GPUCOLL_OK;
}

/* Add "a", "a:4" or "a slots=4". */
static gpucoll_status_t add_entry(struct gc_hosts *hosts, char *entry)
{
    char *rest = entry + strcspn(entry, BLANKS ":");
    char *colon = rest + strspn(rest, BLANKS);
    const bool has_colon = *colon == ':';
    struct counts counts = {0};

    if (*rest)
        *rest++ = '\0';
    if (has_colon) {
        char *count = trim(colon + 1);

        rest = count + strcspn(count, BLANKS);
        if (*rest)
            *rest++ = '\0';
        if (parse_slots(count, &counts.slots) != GPUCOLL_OK)
            return GPUCOLL_ERR_ARGUMENT;
    }
    if (parse_keys(rest, &counts) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (!counts.slots)
        counts.slots = counts.max_slots;
    if (counts.max_slots && counts.max_slots < counts.slots)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "max_slots is less than slots.");
    return expand(hosts, "", entry, counts);
}

/* Add the entries between those commas of `text` that are outside brackets. */
static gpucoll_status_t add_entries(struct gc_hosts *hosts, char *text)
{
    for (bool more = true; more;) {
        char *end = text;

        for (bool inside = false; *end && (inside || *end != ','); end++)
            inside = *end == '[' || (inside && *end != ']');
        more = *end == ',';
        *end = '\0';
        if (add_entry(hosts, trim(text)) != GPUCOLL_OK)
            return GPUCOLL_ERR_ARGUMENT;
        text = end + 1;
    }
    return GPUCOLL_OK;
}

gpucoll_status_t gc_hosts_add_list(struct gc_hosts *hosts, const char *list, const char *source)
{
    char *text = gc_format("%s", list);
    const gpucoll_status_t status = add_entries(hosts, text);

    free(text);
    if (status != GPUCOLL_OK)
        return gc_fail(status, "%s: %s\nWrite hosts as a,b or a:4,b:2 or node[01-04]:4.", source, gpucoll_last_error());
    return GPUCOLL_OK;
}

static gpucoll_status_t add_lines(struct gc_hosts *hosts, const char *path, char *text, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *const stop = text + size;

    for (int number = 1; text < stop; number++) {
        char *line = text + (gc_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0);
        char *end = line + strcspn(line, "\r\n");

        if (!*end && end < stop)
            return gc_fail(GPUCOLL_ERR_ARGUMENT,
                           "%s:%d: there is a NUL byte, as in UTF-16 or a binary file.\nSave it as ASCII or UTF-8.",
                           path, number);
        text = end + (gc_starts_with(end, "\r\n") ? 2 : 1);
        *end = '\0';
        *strchrnul(line, '#') = '\0';
        if (*trim(line) && add_entries(hosts, line) != GPUCOLL_OK)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s:%d: %s\n" LINE_FORMS, path, number, gpucoll_last_error());
    }
    return GPUCOLL_OK;
}

/* It may be a pipe, whose size is not known. The text ends with a NUL, and the caller frees it. */
static char *read_up_to_limit(FILE *file, size_t *size)
{
    char *text = NULL;
    size_t room = 0;

    do {
        room = 2 * room + BUFSIZ;
        text = gc_check_alloc(realloc(text, room + 1));
        *size += fread(text + *size, 1, room - *size, file);
    } while (*size == room && room <= FILE_BYTES_MAX);
    text[*size] = '\0';
    return text;
}

gpucoll_status_t gc_hosts_add_file(struct gc_hosts *hosts, const char *path)
{
    const int slots_before = hosts->slots;
    FILE *file = fopen(path, "re");
    size_t size = 0;
    char *text = file ? read_up_to_limit(file, &size) : NULL;
    gpucoll_status_t status;

    if (!file || ferror(file))
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "cannot read the host file %s: %s.", path, strerror(errno));
    else if (size > FILE_BYTES_MAX)
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s is over %d MiB, so no host file.", path, FILE_BYTES_MAX >> 20);
    else
        status = add_lines(hosts, path, text, size);
    if (status == GPUCOLL_OK && hosts->slots == slots_before)
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s names no host.\n" LINE_FORMS, path);
    if (file)
        fclose(file);
    free(text);
    return status;
}

/* Give each host up to `rounds` times its slots more, in order, and return how many ranks are still left. */
static int distribute(struct gc_hosts *hosts, int left, long rounds)
{
    for (int i = 0; i < hosts->count && left > 0; i++) {
        struct gc_host *host = hosts->items[i];
        long share = rounds ? rounds * host->slots : 1;

        if (host->max_slots && share > host->max_slots - host->ranks)
            share = host->max_slots - host->ranks;
        if (share > left)
            share = left;
        host->ranks += (int)share;
        left -= (int)share;
    }
    return left;
}

static long open_slots(const struct gc_hosts *hosts)
{
    long slots = 0;

    for (int i = 0; i < hosts->count; i++)
        if (!hosts->items[i]->max_slots || hosts->items[i]->ranks < hosts->items[i]->max_slots)
            slots += hosts->items[i]->slots;
    return slots;
}

static void drop_idle(struct gc_hosts *hosts)
{
    while (hosts->count > 0 && hosts->items[hosts->count - 1]->ranks == 0) {
        struct gc_host *host = hosts->items[--hosts->count];

        tdelete(host->name, &hosts->by_name, compare_names);
        if (host->local)
            hosts->local = NULL;
        if (look_up(host->name, &hosts->by_short_name, compare_short_names) == host)
            tdelete(host->name, &hosts->by_short_name, compare_short_names);
        free(host->longest);
        free(host);
    }
}

gpucoll_status_t gc_hosts_fill(struct gc_hosts *hosts, int total)
{
    long slots = open_slots(hosts);
    int left;

    if (total == 0 && slots > GC_RANKS_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "the hosts have %ld slots, and the limit is 1,000,000 ranks.\nGive -np.",
                       slots);
    left = distribute(hosts, total ? total : (int)slots, 1);
    /* The surplus goes out in whole rounds of slots, and what remains of it one rank at a time. */
    while (left > 0) {
        slots = open_slots(hosts);
        if (slots == 0)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "-np is %d, and the hosts' max_slots allow only %d.", total,
                           total - left);
        left = distribute(hosts, left, left / slots);
    }
    drop_idle(hosts);
    return GPUCOLL_OK;
}

int gc_hosts_ranks(const struct gc_hosts *hosts)
{
    int ranks = 0;

    for (int i = 0; i < hosts->count; i++)
        ranks += hosts->items[i]->ranks;
    return ranks;
}

const char *gc_hosts_name_of(const struct gc_hosts *hosts, int rank)
{
    struct gc_host **host = hosts->items;

    while ((rank -= (*host)->ranks) >= 0)
        host++;
    return (*host)->name;
}

void gc_hosts_free(struct gc_hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        hosts->items[i]->ranks = 0;
    drop_idle(hosts);
    free(hosts->items);
    *hosts = (struct gc_hosts){0};
}
