/* What we use of elfutils' libdw and libelf, declared here so that the build needs neither. */
#ifndef GC_DEBUG_LIBDW_H
#define GC_DEBUG_LIBDW_H

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

enum { GC_ELF_C_FDREAD = 7, GC_ELF_C_READ_MMAP_PRIVATE = 11 };
enum { GC_DW_TAG_INLINED_SUBROUTINE = 0x1d, GC_DW_TAG_SUBPROGRAM = 0x2e };
enum {
    GC_DW_AT_NAME = 0x03,
    GC_DW_AT_COMP_DIR = 0x1b,
    GC_DW_AT_LINKAGE_NAME = 0x6e,
    GC_DW_AT_MIPS_LINKAGE_NAME = 0x2007
};

struct gc_elf;
struct gc_dwfl;
struct gc_dwfl_module;
struct gc_dwarf;
struct gc_dwarf_unit;
struct gc_dwarf_line;

/* An entry in the tree of debugging information. */
struct gc_die {
    void *address, *unit, *abbreviation;
    long padding;
};

struct gc_dwarf_attribute {
    unsigned code, form;
    void *value, *unit;
};

struct gc_dwfl_callbacks {
    int (*find_elf)(struct gc_dwfl_module *, void **, const char *name, uint64_t, char **, struct gc_elf **);
    int (*find_debuginfo)(struct gc_dwfl_module *, void **, const char *, uint64_t, const char *, const char *,
                          uint32_t, char **);
    void *section_address, *debuginfo_path;
};

#define GC_LIBDW_FUNCTIONS(X)                                                                                          \
    X(struct gc_elf *, elf_begin, (int fd, int command, struct gc_elf *))                                              \
    X(int, elf_cntl, (struct gc_elf *, int command))                                                                   \
    X(int, elf_end, (struct gc_elf *))                                                                                 \
    X(struct gc_dwfl *, dwfl_begin, (const struct gc_dwfl_callbacks *))                                                \
    X(void, dwfl_end, (struct gc_dwfl *))                                                                              \
    X(struct gc_dwfl_module *, dwfl_report_module, (struct gc_dwfl *, const char *name, uint64_t start, uint64_t end)) \
    X(int, dwfl_report_end, (struct gc_dwfl *, void *, void *))                                                        \
    X(struct gc_elf *, dwfl_module_getelf, (struct gc_dwfl_module *, uint64_t * bias))                                 \
    X(struct gc_dwarf *, dwfl_module_getdwarf, (struct gc_dwfl_module *, uint64_t * bias))                             \
    X(const char *, dwfl_module_addrinfo,                                                                              \
      (struct gc_dwfl_module *, uint64_t address, uint64_t * offset, Elf64_Sym *, void *, void *, void *))             \
    X(int, dwarf_get_units,                                                                                            \
      (struct gc_dwarf *, struct gc_dwarf_unit *, struct gc_dwarf_unit * *next, void *, void *, struct gc_die *root,   \
       void *))                                                                                                        \
    X(int, dwarf_child, (struct gc_die *, struct gc_die *))                                                            \
    X(int, dwarf_siblingof, (struct gc_die *, struct gc_die *))                                                        \
    X(int, dwarf_tag, (struct gc_die *))                                                                               \
    X(int, dwarf_haspc, (struct gc_die *, uint64_t address))                                                           \
    X(int, dwarf_lowpc, (struct gc_die *, uint64_t * address))                                                         \
    X(struct gc_dwarf_attribute *, dwarf_attr_integrate, (struct gc_die *, unsigned, struct gc_dwarf_attribute *))     \
    X(const char *, dwarf_formstring, (struct gc_dwarf_attribute *))                                                   \
    X(struct gc_dwarf_line *, dwarf_getsrc_die, (struct gc_die *, uint64_t address))                                   \
    X(int, dwarf_lineno, (struct gc_dwarf_line *, int *))                                                              \
    X(const char *, dwarf_linesrc, (struct gc_dwarf_line *, void *, void *))

struct gc_libdw {
#define X(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    GC_LIBDW_FUNCTIONS(X)
#undef X
};

extern struct gc_libdw gc_libdw;

/* Fill in gc_libdw, if the machine has the library. It can block, and is for one thread at a time. */
bool gc_libdw_load(void);

#endif
