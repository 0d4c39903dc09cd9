/* Names come from binaries and from other processes, and go to terminals and into JSON. */
#ifndef GC_DEBUG_TEXT_H
#define GC_DEBUG_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Copy `from`, cut to fit, with '?' for each byte of a control character or of broken UTF-8. They may be one array. */
void gc_text_copy(char *to, size_t size, const char *from);

/* The end of `text` that fits in `size` bytes, which of a path is the part that tells most. */
static inline const char *gc_text_tail(const char *text, size_t size)
{
    const size_t length = strlen(text);

    return length < size ? text : text + length - (size - 1);
}

static inline bool gc_text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *gc_text_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

#endif
