#include "bench/json.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "bench/job.h"

enum { MAX_DEPTH = 8 };

static FILE *file;
static const char *file_name;
static char closers[MAX_DEPTH];
static int depth;
static bool follows_value;

/* The bytes of the character that starts here, or 0 if that is not UTF-8, which a file's name need not be. */
static int character_length(const unsigned char *c)
{
    static const unsigned least[] = {[2] = 0x80, 0x800, 0x10000};
    if (*c < 0xc0 || *c >= 0xf8)
        return *c < 0x80;
    int length = 2 + (*c >= 0xe0) + (*c >= 0xf0);
    unsigned code = *c & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((c[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (c[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

static void quote(const char *text)
{
    fputc('"', file);
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        int length = character_length(c);
        if (length == 0)
            fputs("\\ufffd", file);
        else if (*c < ' ' || *c == '"' || *c == '\\')
            fprintf(file, "\\u%04x", *c);
        else
            fwrite(c, 1, (size_t)length, file);
        c += length ? length : 1;
    }
    fputc('"', file);
}

/* Write what comes before a value, and return whether there is a file. */
static bool introduce(const char *key)
{
    if (!file)
        return false;
    if (depth > 0)
        fprintf(file, "%s\n%*s", follows_value ? "," : "", depth, "");
    if (key) {
        quote(key);
        fputs(": ", file);
    }
    follows_value = true;
    return true;
}

static void begin(const char *key, const char brackets[2])
{
    if (!introduce(key))
        return;
    fputc(brackets[0], file);
    closers[depth++] = brackets[1];
    follows_value = false;
}

void bench_json_object(const char *key)
{
    begin(key, "{}");
}

void bench_json_array(const char *key)
{
    begin(key, "[]");
}

void bench_json_end(void)
{
    if (!file)
        return;
    depth--;
    fprintf(file, "\n%*s%c", depth, "", closers[depth]);
    follows_value = true;
}

void bench_json_string(const char *key, const char *value)
{
    if (!introduce(key))
        return;
    if (value)
        quote(value);
    else
        fputs("null", file);
}

void bench_json_number(const char *key, double value)
{
    if (!isfinite(value))
        bench_json_string(key, NULL);
    else if (introduce(key))
        fprintf(file, value == floor(value) ? "%.0f" : "%.7g", value);
}

void bench_json_bool(const char *key, bool value)
{
    if (introduce(key))
        fputs(value ? "true" : "false", file);
}

void bench_json_open(const char *path)
{
    if (!path)
        return;
    file_name = path;
    if (bench_job.rank == 0)
        file = fopen(path, "we");
    bench_require(file || bench_job.rank != 0, "cannot write %s: %s. Give -J another file.", path, strerror(errno));
    bench_json_object(NULL);
}

void bench_json_close(void)
{
    if (!file_name)
        return;
    bool written = true;
    if (file) {
        bench_json_end();
        fputc('\n', file);
        written = !ferror(file);
        written = fclose(file) == 0 && written;
        file = NULL;
    }
    bench_require(written, "cannot write %s: %s. Give -J another file.", file_name, strerror(errno));
}
