#include "launcher/hosts/hostfile.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "launcher/common/strings.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define LINE_FORMS "Write one host on each line, as \"a\", \"a:4\", \"user@a slots=4\" or \"node[01-04]\"."

enum { NAME_MAX_LENGTH = 253, RANGE_DIGITS_MAX = 9, FILE_BYTES_MAX = 64 << 20 };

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
static gpucoll_status_t expand(struct gc_hosts *hosts, const char *prefix, const char *pattern,
                               const struct gc_host_mention *mention)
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
        return gc_hosts_add(hosts, name, mention);
    for (const char *next = bracket; next != close;) {
        next = close ? parse_range(next + 1, &range) : NULL;
        if (!next)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%.80s\" is no range, such as [01-04] or [1,3,7-9].", bracket);
        for (long number = range.first; number <= range.last; number++) {
            snprintf(name + length, sizeof name - length, "%0*ld", range.width, number);
            if (expand(hosts, name, close + 1, mention) != GPUCOLL_OK)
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

gpucoll_status_t gc_parse_slots(const char *text, int *slots)
{
    if (*slots)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "the number of slots is given twice.");
    if (!gc_parse_count(text, slots) || *slots < 1)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%.80s\" is no number of slots, which is 1 or more.", text);
    if (*slots > GC_RANKS_MAX)
        *slots = GC_RANKS_MAX + 1;
    return GPUCOLL_OK;
}

/* End the word at `text`, and return what follows it. */
static char *end_word(char *text)
{
    char *end = text + strcspn(text, BLANKS);

    if (*end)
        *end++ = '\0';
    return end + strspn(end, BLANKS);
}

static bool is_key(const char *key, const char *name)
{
    return strncasecmp(key, name, strlen(name)) == 0 && key[strlen(name) + strspn(key + strlen(name), BLANKS)] == '=';
}

/* Read what follows the name: "slots=4 max_slots = 8". */
static gpucoll_status_t parse_keys(char *text, struct gc_host_mention *mention)
{
    while (*text) {
        const bool is_user = is_key(text, "user") || is_key(text, "username");
        int *count = is_key(text, "slots") || is_key(text, "cpu") || is_key(text, "count") ? &mention->slots
                     : is_key(text, "max_slots") || is_key(text, "max-slots")              ? &mention->max_slots
                                                                                           : NULL;
        char *value;

        if (!is_user && !count)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%.80s\" after the host is not slots=N, max_slots=N or user=NAME.",
                           text);
        value = trim(strchr(text, '=') + 1);
        text = end_word(value);
        if (is_user)
            mention->user = value;
        else if (gc_parse_slots(value, count) != GPUCOLL_OK)
            return GPUCOLL_ERR_ARGUMENT;
    }
    return GPUCOLL_OK;
}

/* Where the name at `text` ends. An IPv6 address has several colons, and is in brackets if a count follows. */
static char *end_of_name(char *text)
{
    char *word_end = text + strcspn(text, BLANKS), *colon = text + strcspn(text, BLANKS ":");

    if (*colon != ':' || !memchr(colon + 1, ':', (size_t)(word_end - colon - 1)))
        return colon;
    return *text == '[' ? text + strcspn(text, BLANKS "]") : word_end;
}

/* Add "a", "a:4", "a slots=4" or "[fd00::2]:4", each of which may follow "user@". `slots` may be NULL. */
static gpucoll_status_t add_entry(struct gc_hosts *hosts, char *entry, const char *slots)
{
    char *at = entry + strcspn(entry, BLANKS "@");
    struct gc_host_mention mention = {.user = *at == '@' ? entry : NULL};
    char *name = mention.user ? at + 1 : entry, *end = end_of_name(name);
    const bool is_bracketed = *end == ']';
    char *rest = trim(end + is_bracketed), *count = *rest == ':' ? trim(rest + 1) : NULL;

    if (mention.user)
        *at = '\0';
    *end = '\0';
    if (slots && gc_parse_slots(slots, &mention.slots) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (count)
        rest = end_word(count);
    if ((count && gc_parse_slots(count, &mention.slots) != GPUCOLL_OK) || parse_keys(rest, &mention) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (!mention.slots)
        mention.slots = mention.max_slots;
    if (mention.max_slots && mention.max_slots < mention.slots)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "max_slots is less than slots.");
    return expand(hosts, "", name + is_bracketed, &mention);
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
        if (add_entry(hosts, trim(text), NULL) != GPUCOLL_OK)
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

/* Grid Engine's columns are the host, its slots, a queue and a binding, which may hold commas. */
static gpucoll_status_t add_line(struct gc_hosts *hosts, char *line)
{
    char *blank = line + strcspn(line, BLANKS), *count = blank + strspn(blank, BLANKS);
    char *end = count + strspn(count, DIGITS), *queue = end + strspn(end, BLANKS);

    if (end == count || (*end && queue == end) || strchr(":,", blank[-1]) || strchr(queue, '='))
        return add_entries(hosts, line);
    *blank = *end = '\0';
    return add_entry(hosts, line, count);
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
        if (*trim(line) && add_line(hosts, trim(line)) != GPUCOLL_OK)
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

gpucoll_status_t gc_hosts_add_any_of_file(struct gc_hosts *hosts, const char *path)
{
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
    if (file)
        fclose(file);
    free(text);
    return status;
}

gpucoll_status_t gc_hosts_add_file(struct gc_hosts *hosts, const char *path)
{
    const int slots_before = hosts->slots;
    const gpucoll_status_t status = gc_hosts_add_any_of_file(hosts, path);

    if (status == GPUCOLL_OK && hosts->slots == slots_before)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s names no host.\n" LINE_FORMS, path);
    return status;
}
