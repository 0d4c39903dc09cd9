/* Writes one JSON document to standard output, as it goes. `key` is NULL inside an array, and for the document. */
#ifndef GC_INFO_JSON_H
#define GC_INFO_JSON_H

#include <stdbool.h>

void gc_json_open(const char *key, char bracket); /* '{' or '[' */
void gc_json_close(char bracket);                 /* '}' or ']' */

/* NULL and "" are null. A byte that is no part of valid UTF-8 becomes U+FFFD. */
void gc_json_text(const char *key, const char *text);
void gc_json_number(const char *key, double number);
void gc_json_flag(const char *key, bool flag);

/* The "reason" and the "remedy" of a message in the form of gpucoll_last_error(). */
void gc_json_trouble(const char *message);

#endif
