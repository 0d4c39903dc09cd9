#include "runtime/debug/names.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/debug/text.h"

static char *demangle(const char *symbol)
{
    static char *(*function)(const char *symbol, char *buffer, size_t *size, int *status);
    static bool has_tried;
    int status;

    if (!has_tried) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);

        *(void **)&function = library ? dlsym(library, "__cxa_demangle") : NULL;
        has_tried = true;
    }
    return function ? function(symbol, NULL, NULL, &status) : NULL;
}

static void cut_parameters(char *name)
{
    int depth = 0;

    for (char *at = strrchr(name, ')'); at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

/* A template's name starts with its result. An operator's own spaces and brackets do not count. */
static const char *skip_result(const char *name)
{
    const char *start = name;
    int depth = 0;

    for (const char *at = name; *at && !(depth == 0 && gc_text_starts(at, "operator")); at++) {
        depth += (strchr("<({[", *at) != NULL) - (strchr(">)}]", *at) != NULL);
        if (depth == 0 && *at == ' ' && !gc_text_starts(at, " const::"))
            start = at + 1;
    }
    return start;
}

bool gc_name_demangle(const char *symbol, char *name, size_t size)
{
    char *whole = gc_text_starts(symbol, "_Z") ? demangle(symbol) : NULL;

    if (!whole)
        return false;
    cut_parameters(whole);
    gc_text_copy(name, size, skip_result(whole));
    free(whole);
    return true;
}

/* A module's procedure is __grid_MOD_solve to gfortran, grid_mp_solve_ to Intel, and _QMgridPsolve to flang. */
static const char *plain_fortran(char *symbol)
{
    const size_t length = strlen(symbol);
    const char *mark;

    if (strcmp(symbol, "MAIN__") == 0 || strcmp(symbol, "MAIN_") == 0 || strcmp(symbol, "_QQmain") == 0)
        return "main";
    if (gc_text_starts(symbol, "__") && (mark = strstr(symbol, "_MOD_")))
        return mark + strlen("_MOD_");
    if (gc_text_starts(symbol, "_Q") && (mark = strrchr(symbol, 'P')))
        return mark + 1;
    if (!islower((unsigned char)symbol[0]) || symbol[length - 1] != '_')
        return symbol;
    symbol[length - 1] = '\0';
    mark = strstr(symbol, "_mp_");
    return mark ? mark + strlen("_mp_") : symbol;
}

void gc_name_of_symbol(const char *symbol, char *name, size_t size)
{
    char bare[4096];

    /* What follows is a version, or marks a compiler's copy, as in solve.constprop.0. */
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(symbol, ".@"), symbol);
    if (!gc_name_demangle(bare, name, size))
        gc_text_copy(name, size, plain_fortran(bare));
}
