/* This walks the tree itself: libdw's searches need .debug_aranges, and miss functions in namespaces and modules. */
#include "runtime/debug/lookup.h"

#include <limits.h>
#include <stdio.h>

#include "runtime/debug/names.h"
#include "runtime/debug/text.h"

enum { DEEPEST = 256 };

static const char *text_of(struct gc_die *die, unsigned name)
{
    struct gc_dwarf_attribute attribute;

    return gc_libdw.dwarf_formstring(gc_libdw.dwarf_attr_integrate(die, name, &attribute));
}

static bool is_function_at(struct gc_die *die, uint64_t address)
{
    const int tag = gc_libdw.dwarf_tag(die);
    uint64_t start;

    if (tag != GC_DW_TAG_SUBPROGRAM && tag != GC_DW_TAG_INLINED_SUBROUTINE)
        return false;
    /* A function that the linker has dropped seems to start at 0. */
    return gc_libdw.dwarf_haspc(die, address) == 1 && (gc_libdw.dwarf_lowpc(die, &start) != 0 || start != 0);
}

/* Most functions are children of the root, so it tries all children before it goes into any. */
static bool find_function(struct gc_die *parent, uint64_t address, int depth, struct gc_die *innermost)
{
    struct gc_die first, die;

    if (depth == DEEPEST || gc_libdw.dwarf_child(parent, &first) != 0)
        return false;
    die = first;
    do {
        if (is_function_at(&die, address)) {
            *innermost = die;
            find_function(&die, address, depth + 1, innermost);
            return true;
        }
    } while (gc_libdw.dwarf_siblingof(&die, &die) == 0);
    die = first;
    do {
        if (find_function(&die, address, depth + 1, innermost))
            return true;
    } while (gc_libdw.dwarf_siblingof(&die, &die) == 0);
    return false;
}

/* Only the mangled name has a C++ function's class and namespace. */
static void read_function(struct gc_die *function, struct gc_source *source)
{
    const char *name = text_of(function, GC_DW_AT_NAME), *symbol = text_of(function, GC_DW_AT_LINKAGE_NAME);

    if (!symbol)
        symbol = text_of(function, GC_DW_AT_MIPS_LINKAGE_NAME);
    if (symbol && gc_name_demangle(symbol, source->function, sizeof source->function))
        return;
    if (name)
        gc_text_copy(source->function, sizeof source->function, name);
}

static void read_line(struct gc_die *root, uint64_t address, struct gc_source *source)
{
    struct gc_dwarf_line *line = gc_libdw.dwarf_getsrc_die(root, address);
    const char *file = line ? gc_libdw.dwarf_linesrc(line, NULL, NULL) : NULL;
    const char *folder = text_of(root, GC_DW_AT_COMP_DIR);
    char path[PATH_MAX];
    int number;

    if (!file || gc_libdw.dwarf_lineno(line, &number) != 0 || number <= 0)
        return;
    if (file[0] != '/' && folder && folder[0] == '/') {
        snprintf(path, sizeof path, "%s/%s", folder, file);
        file = path;
    }
    gc_text_copy(source->path, sizeof source->path, gc_text_tail(file, sizeof source->path));
    snprintf(source->line, sizeof source->line, "%.100s:%d", gc_text_file_name(source->path), number);
}

void gc_lookup_line(struct gc_dwfl_module *module, uint64_t address, struct gc_source *source)
{
    uint64_t bias;
    struct gc_dwarf *dwarf = gc_libdw.dwfl_module_getdwarf(module, &bias);
    struct gc_dwarf_unit *unit = NULL;
    struct gc_die root, function;

    while (dwarf && gc_libdw.dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0) {
        if (!root.address || gc_libdw.dwarf_haspc(&root, address) != 1)
            continue;
        if (find_function(&root, address, 0, &function)) {
            read_function(&function, source);
            read_line(&root, address, source);
            return;
        }
    }
}

void gc_lookup_symbol(struct gc_dwfl_module *module, uint64_t address, struct gc_source *source)
{
    uint64_t bias, offset;
    Elf64_Sym symbol;
    const char *name;

    if (!gc_libdw.dwfl_module_getelf(module, &bias))
        return;
    name = gc_libdw.dwfl_module_addrinfo(module, address + bias, &offset, &symbol, NULL, NULL, NULL);
    /* Where no symbol covers the address, libdwfl offers the nearest label. */
    if (name && offset < symbol.st_size)
        gc_name_of_symbol(name, source->function, sizeof source->function);
}
