/* Writes a JSON document as it goes. The owner of the file checks it for errors at the end. */
#ifndef GC_BASE_JSON_H
#define GC_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Set `file` and zero the rest. With no file nothing is written, so every rank can run the same code. */
struct gc_json {
    FILE *file;
    int depth;       /* at most 64 */
    uint64_t arrays; /* a bit for each open bracket, the innermost lowest */
    bool has_items;  /* the innermost bracket does */
};

/* `key` is NULL inside an array, and for the document itself. */
void gc_json_object(struct gc_json *json, const char *key);
void gc_json_array(struct gc_json *json, const char *key);

/* Close the innermost object or array. The document ends with a newline. */
void gc_json_end(struct gc_json *json);

/* NULL, NaN and the infinities are written as null. */
void gc_json_string(struct gc_json *json, const char *key, const char *value);
void gc_json_number(struct gc_json *json, const char *key, double value);
void gc_json_bool(struct gc_json *json, const char *key, bool value);

/* Write `text` as one JSON string. A byte that is no part of valid UTF-8, as in some file names, becomes U+FFFD. */
void gc_json_quote(FILE *file, const char *text);

#endif
