/* Texts and error messages, for people and as JSON. */
#ifndef GC_INFO_PRINT_H
#define GC_INFO_PRINT_H

#include "runtime/base/json.h"

/* Print `message` from the current column, which is `indent`, wrapped so that each of its lines starts there. */
void gc_info_paragraph(int indent, const char *message);

/* A text that is empty is unknown, and so null. */
void gc_info_write_text(struct gc_json *json, const char *key, const char *text);

/* The "reason" and the "remedy" of a message in the form of gpucoll_last_error(). */
void gc_info_write_error(struct gc_json *json, const char *message);

#endif
