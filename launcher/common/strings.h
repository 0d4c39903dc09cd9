/* Strings and lists of them. gpurun has nothing to save when memory runs out, so these end it instead of failing. */
#ifndef GC_COMMON_STRINGS_H
#define GC_COMMON_STRINGS_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/error.h"

/* A list that owns its strings. Once it has one, `items` ends with NULL, as exec wants. */
struct gc_strings {
    char **items;
    int count;
};

void *gc_check_alloc(void *allocated) __attribute__((returns_nonnull));
char *gc_format(const char *format, ...) GC_PRINTF(1, 2) __attribute__((returns_nonnull));

void gc_strings_add(struct gc_strings *words, const char *format, ...) GC_PRINTF(2, 3);

/* Add each piece of `text` between commas, empty ones too, without the blanks round it. */
void gc_strings_split(struct gc_strings *words, const char *text);

char *gc_strings_join(const struct gc_strings *words, char separator);
void gc_strings_free(struct gc_strings *words);

bool gc_starts_with(const char *text, const char *prefix);

/* True if `text` is all digits. A number above INT_MAX gives INT_MAX. */
bool gc_parse_count(const char *text, int *count);

/*
 * Launchers split, unquote and interpret the words that pass through them, each in its own way. An escaped word is
 * never empty and holds nothing that any of them would touch: other bytes become %XX, and a lone % guards a leading -.
 */
char *gc_escape(const char *text);

/* Undo gc_escape() in place, and return `word`. */
char *gc_unescape(char *word);

#endif
