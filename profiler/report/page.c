/* report.html: page.html, with its three marked lines replaced by the style, the profile and the script. */
#include <stdlib.h>
#include <string.h>

#include "profiler/report/findings.h"

#define EMBED(name, path)                                                                                           \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ": .incbin \"" path "\"\n.byte 0\n" \
            ".popsection");                                                                                         \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */

EMBED(gc_page_html, "profiler/report/page.html");
EMBED(gc_page_css, "profiler/report/page.css");
EMBED(gc_page_js, "profiler/report/page.js");

/* A '<' stands only within a string there, and must not end the element. */
static void write_profile(const struct gc_findings *findings, FILE *file)
{
    char *text = NULL;
    size_t size = 0;
    FILE *memory = gc_profile_check(open_memstream(&text, &size));

    gc_write_json(findings, memory);
    gc_profile_check(fclose(memory) == 0 ? text : NULL);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", file);
        else if (text[i] != '\n')
            fputc(text[i], file);
        else
            i += strspn(text + i + 1, " ");
    }
    fputc('\n', file);
    free(text);
}

static bool is_line(const char *text, const char *line)
{
    return strncmp(text, line, strlen(line)) == 0;
}

void gc_write_page(const struct gc_findings *findings, FILE *file)
{
    size_t length;

    for (const char *line = gc_page_html; *line; line += length) {
        length = strcspn(line, "\n");
        length += line[length] == '\n';
        if (is_line(line, "@STYLE@\n"))
            fputs(gc_page_css, file);
        else if (is_line(line, "@PROFILE@\n"))
            write_profile(findings, file);
        else if (is_line(line, "@SCRIPT@\n"))
            fputs(gc_page_js, file);
        else
            fwrite(line, 1, length, file);
    }
}
