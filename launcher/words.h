/* Strings and lists of them. gpurun has nothing to save when memory runs out, so these end it instead of failing. */
#ifndef GC_WORDS_H
#define GC_WORDS_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/error.h"

/* A list that owns its strings. Once it has one, `items` ends with NULL, as exec wants. */
struct gc_words {
    char **items;
    int count;
};

void *gc_must(void *allocated) __attribute__((returns_nonnull));
char *gc_format(const char *format, ...) GC_PRINTF(1, 2) __attribute__((returns_nonnull));

void gc_words_add(struct gc_words *words, const char *format, ...) GC_PRINTF(2, 3);

/* Add each piece of `text` between commas, empty ones too, without the blanks round it. */
void gc_words_split(struct gc_words *words, const char *text);

char *gc_words_join(const struct gc_words *words, char separator);
void gc_words_free(struct gc_words *words);

bool gc_starts_with(const char *text, const char *prefix);

/* True if `text` is all digits. A number above INT_MAX gives INT_MAX. */
bool gc_parse_count(const char *text, int *count);

/*
 * Launchers split, unquote and interpret the words that pass through them, each in its own way. An armoured word is
 * never empty and holds nothing that any of them would touch: other bytes become %XX, and a lone % guards a leading -.
 */
char *gc_armour(const char *text);

/* Undo gc_armour() in place, and return `word`. */
char *gc_unarmour(char *word);

#endif
