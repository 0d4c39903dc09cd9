#include "launcher/info/print.h"

#include <string.h>

#include "runtime/base/error.h"

enum { WIDTH = 120 };

void gc_info_paragraph(int indent, const char *message)
{
    while (*message) {
        size_t length = strcspn(message, "\n");
        const size_t room = (size_t)(WIDTH - indent);
        const char *space = length > room ? memrchr(message, ' ', room + 1) : NULL;

        if (space)
            length = (size_t)(space - message);
        printf("%.*s\n", (int)length, message);
        message += length + (message[length] != '\0');
        if (*message)
            printf("%*s", indent, "");
    }
}

void gc_info_write_text(struct gc_json *json, const char *key, const char *text)
{
    gc_json_string(json, key, text && *text ? text : NULL);
}

void gc_info_write_error(struct gc_json *json, const char *message)
{
    char reason[GC_MESSAGE_MAX];
    char *remedy;

    snprintf(reason, sizeof reason, "%s", message);
    remedy = strrchr(reason, '\n');
    if (remedy)
        *remedy++ = '\0';
    gc_info_write_text(json, "reason", reason);
    gc_info_write_text(json, "remedy", remedy);
}
