#include "launcher/info/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static int depth;
static bool empty = true; /* the innermost bracket holds nothing yet */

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

static void put_string(const char *text, size_t size)
{
    putchar('"');
    for (size_t at = 0; at < size;) {
        const unsigned char *next = (const unsigned char *)text + at;
        const size_t length = character_length(next);

        if (!length || *next < ' ')
            printf("\\u%04x", length ? *next : 0xfffd);
        else
            printf("%s%.*s", *next == '"' || *next == '\\' ? "\\" : "", (int)length, text + at);
        at += length ? length : 1;
    }
    putchar('"');
}

static void begin(const char *key)
{
    if (depth)
        printf("%s\n%*s", empty ? "" : ",", 2 * depth, "");
    empty = false;
    if (key) {
        put_string(key, strlen(key));
        fputs(": ", stdout);
    }
}

void gc_json_open(const char *key, char bracket)
{
    begin(key);
    putchar(bracket);
    depth++;
    empty = true;
}

void gc_json_close(char bracket)
{
    depth--;
    if (!empty)
        printf("\n%*s", 2 * depth, "");
    printf("%c%s", bracket, depth ? "" : "\n");
    empty = false;
}

static void put_text(const char *key, const char *text, size_t size)
{
    begin(key);
    if (size)
        put_string(text, size);
    else
        fputs("null", stdout);
}

void gc_json_text(const char *key, const char *text)
{
    put_text(key, text, text ? strlen(text) : 0);
}

void gc_json_number(const char *key, double number)
{
    begin(key);
    if (isfinite(number))
        printf("%.15g", number);
    else
        fputs("null", stdout);
}

void gc_json_flag(const char *key, bool flag)
{
    begin(key);
    fputs(flag ? "true" : "false", stdout);
}

void gc_json_trouble(const char *message)
{
    const char *remedy = strrchr(message, '\n');

    put_text("reason", message, remedy ? (size_t)(remedy - message) : strlen(message));
    gc_json_text("remedy", remedy ? remedy + 1 : NULL);
}
