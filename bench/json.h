/* The file of -J. Rank 0 writes it; on other ranks, and without -J, these do nothing. In an array, a key is NULL. */
#ifndef BENCH_JSON_H
#define BENCH_JSON_H

#include <stdbool.h>

/* Both are collective. They open and close the outermost object. */
void bench_json_open(const char *path);
void bench_json_close(void);

void bench_json_object(const char *key);
void bench_json_array(const char *key);
void bench_json_end(void);

/* NULL and NaN are written as null. */
void bench_json_string(const char *key, const char *value);
void bench_json_number(const char *key, double value);
void bench_json_bool(const char *key, bool value);

#endif
