#include "runtime/base/json.h"

#include <math.h>

/* The length of the character that starts at `text`, or 0 if it is not valid UTF-8. */
static size_t character_length(const unsigned char *text)
{
    static const unsigned least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    unsigned code = *text & (0x7fU >> length);

    if (*text < 0xc0 || *text >= 0xf8)
        return *text < 0x80;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

void gc_json_quote(FILE *file, const char *text)
{
    fputc('"', file);
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        const size_t length = character_length(next);

        if (!length || *next < ' ')
            fprintf(file, "\\u%04x", length ? *next : 0xfffd);
        else if (*next == '"' || *next == '\\')
            fprintf(file, "\\%c", *next);
        else
            fwrite(next, 1, length, file);
        next += length ? length : 1;
    }
    fputc('"', file);
}

/* Write what comes before a value. False if there is no file. */
static bool begin_value(struct gc_json *json, const char *key)
{
    if (!json->file)
        return false;
    if (json->depth > 0)
        fprintf(json->file, "%s\n%*s", json->has_items ? "," : "", 2 * json->depth, "");
    json->has_items = true;
    if (key) {
        gc_json_quote(json->file, key);
        fputs(": ", json->file);
    }
    return true;
}

static void open_bracket(struct gc_json *json, const char *key, bool is_array)
{
    if (!begin_value(json, key))
        return;
    fputc(is_array ? '[' : '{', json->file);
    json->arrays = json->arrays << 1 | is_array;
    json->depth++;
    json->has_items = false;
}

void gc_json_object(struct gc_json *json, const char *key)
{
    open_bracket(json, key, false);
}

void gc_json_array(struct gc_json *json, const char *key)
{
    open_bracket(json, key, true);
}

void gc_json_end(struct gc_json *json)
{
    if (!json->file)
        return;
    json->depth--;
    if (json->has_items)
        fprintf(json->file, "\n%*s", 2 * json->depth, "");
    fprintf(json->file, "%c%s", json->arrays & 1 ? ']' : '}', json->depth > 0 ? "" : "\n");
    json->arrays >>= 1;
    json->has_items = true;
}

void gc_json_string(struct gc_json *json, const char *key, const char *value)
{
    if (!begin_value(json, key))
        return;
    if (value)
        gc_json_quote(json->file, value);
    else
        fputs("null", json->file);
}

void gc_json_number(struct gc_json *json, const char *key, double value)
{
    if (!isfinite(value))
        gc_json_string(json, key, NULL);
    else if (begin_value(json, key))
        fprintf(json->file, "%.15g", value);
}

void gc_json_bool(struct gc_json *json, const char *key, bool value)
{
    if (begin_value(json, key))
        fputs(value ? "true" : "false", json->file);
}
