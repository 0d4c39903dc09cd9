#include "launcher/common/strings.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/common/exit_status.h"

void *gc_check_alloc(void *allocated)
{
    if (!allocated) {
        fputs("gpurun: out of memory.\n", stderr);
        _exit(GC_EXIT_BROKEN);
    }
    return allocated;
}

GC_PRINTF(1, 0) static char *format_list(const char *format, va_list arguments)
{
    char *text = NULL;

    return gc_check_alloc(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *gc_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

void gc_strings_add(struct gc_strings *words, const char *format, ...)
{
    va_list arguments;

    /* The room doubles whenever the count reaches a power of two. */
    if ((words->count & (words->count - 1)) == 0)
        words->items = gc_check_alloc(reallocarray(words->items, 2 * (size_t)words->count + 2, sizeof *words->items));
    va_start(arguments, format);
    words->items[words->count++] = format_list(format, arguments);
    va_end(arguments);
    words->items[words->count] = NULL;
}

void gc_strings_split(struct gc_strings *words, const char *text)
{
    do {
        const char *start = text + strspn(text, " \t");
        const char *end = text = strchrnul(start, ',');

        while (end > start && isblank((unsigned char)end[-1]))
            end--;
        gc_strings_add(words, "%.*s", (int)(end - start), start);
    } while (*text++);
}

char *gc_strings_join(const struct gc_strings *words, char separator)
{
    size_t size = 1;
    char *text;
    char *end;

    for (int i = 0; i < words->count; i++)
        size += strlen(words->items[i]) + 1;
    text = end = gc_check_alloc(calloc(size, 1));
    for (int i = 0; i < words->count; i++) {
        if (i > 0)
            *end++ = separator;
        end = stpcpy(end, words->items[i]);
    }
    return text;
}

void gc_strings_free(struct gc_strings *words)
{
    for (int i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct gc_strings){0};
}

bool gc_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool gc_parse_count(const char *text, int *count)
{
    long value;

    if (!text || !*text || text[strspn(text, "0123456789")])
        return false;
    value = strtol(text, NULL, 10);
    *count = value > INT_MAX ? INT_MAX : (int)value;
    return true;
}

char *gc_escape(const char *text)
{
    char *word = gc_check_alloc(malloc(3 * strlen(text) + 2));
    char *end = word;

    if (*text == '\0' || *text == '-')
        *end++ = '%';
    for (; *text; text++)
        if (isalnum((unsigned char)*text) || strchr("-_./=+@", *text))
            *end++ = *text;
        else
            end += sprintf(end, "%%%02X", (unsigned char)*text);
    *end = '\0';
    return word;
}

char *gc_unescape(char *word)
{
    char *end = word;

    for (const char *next = word; *next; next++)
        if (*next != '%') {
            *end++ = *next;
        } else if (isxdigit((unsigned char)next[1]) && isxdigit((unsigned char)next[2])) {
            *end++ = (char)strtol((const char[]){next[1], next[2], '\0'}, NULL, 16);
            next += 2;
        }
    *end = '\0';
    return word;
}
