#include "launcher/job/program_mpi.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "launcher/common/environment.h"
#include "launcher/common/process.h"

enum { WORDS_EXAMINED = 32 };

/* mpi4py's wheels choose their MPI as they are imported, so only an import can tell. This prints as the loader does. */
static char ask_mpi4py[] = "import sys\n"
                           "sys.path = [folder for folder in sys.path if folder]\n"
                           "import mpi4py\n"
                           "mpi4py.rc.initialize = False\n"
                           "import mpi4py.MPI\n"
                           "for line in open('/proc/self/maps'):\n"
                           "    path = line.split(None, 5)[-1].strip()\n"
                           "    print('\\t%s => %s (0x0)' % (path, path))\n";

/* Its lines are "\tNAME => PATH (0xADDRESS)" or "\tNAME => not found". Frees `listing`, which may be NULL. */
static struct gc_program_mpi read_listing(char *listing)
{
    struct gc_program_mpi mpi = {0};

    for (char *rest = listing, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *address = strstr(line, " (0x");

        if (*line++ != '\t')
            continue;
        if (address)
            *address = '\0';
        if (arrow)
            *arrow = '\0';
        mpi.uses_gpucoll |= gc_starts_with(basename(line), "libgpucoll.so");
        mpi.uses_pmix |= gc_starts_with(basename(line), "libpmix.so");
        if (mpi.library || !(mpi.family = gc_mpi_family_of(line)))
            continue;
        mpi.is_missing = !address;
        mpi.library = gc_format("%s", arrow && address ? arrow + strlen(" => ") : line);
    }
    free(listing);
    return mpi;
}

static char *own_loader(void)
{
    Dl_info loader;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
    return dladdr((void *)getauxval(AT_BASE), &loader) ? (char *)loader.dli_fname : NULL;
}

/* What ldd would print, or NULL for a script, a static program or one for another processor. */
static char *list_libraries(const char *program, const struct gc_strings *variables)
{
    const char *search_path = gc_rank_variable(variables, "LD_LIBRARY_PATH");
    char *loader = own_loader(), *listing = NULL;
    char *path = realpath(program, NULL); /* $ORIGIN is the folder of the file itself, and not of a link to it */
    char *setting = gc_format("LD_LIBRARY_PATH=%s", search_path ? search_path : "");
    int status = -1;

    if (loader && path)
        free(gc_capture((char *[]){loader, "--verify", path, NULL}, NULL, "", GC_QUERY_LIMIT_MS, &status));
    if (status == 0)
        listing = gc_capture((char *[]){loader, path, NULL}, (char *[]){"LD_TRACE_LOADED_OBJECTS=1", setting, NULL}, "",
                             GC_QUERY_LIMIT_MS, &status);
    free(setting);
    free(path);
    return listing;
}

/* As a rank will: in its own PATH, and then in the working folder. */
static char *locate(const char *name, const struct gc_strings *variables)
{
    char *path = gc_find_program_in(name, gc_rank_variable(variables, "PATH"));

    return path || strchr(name, '/') ? path : gc_find_program_in(name, ".");
}

static bool is_python(const char *path)
{
    return fnmatch("python*([0-9.])?(t)", basename(path), FNM_EXTMATCH) == 0;
}

/* The Python that `program` is, or that its #! line names, or NULL. */
static char *find_python(const char *program, const struct gc_strings *variables)
{
    char line[256] = "";
    FILE *file;

    if (is_python(program))
        return gc_format("%s", program);
    file = fopen(program, "re");
    if (!file)
        return NULL;
    if (!fgets(line, sizeof line, file) || !gc_starts_with(line, "#!"))
        memset(line, 0, sizeof line);
    fclose(file);
    for (char *rest = line + strlen("#!"), *word; (word = strsep(&rest, " \t\n"));)
        if (is_python(word))
            return locate(word, variables);
    return NULL;
}

static struct gc_program_mpi examine(const char *name, const struct gc_strings *variables)
{
    char *path = locate(name, variables);
    struct gc_program_mpi mpi = read_listing(path ? list_libraries(path, variables) : NULL);
    char *python = path && !mpi.library ? find_python(path, variables) : NULL;
    int status = 0;

    mpi.is_linked = mpi.library != NULL;
    if (python)
        mpi = read_listing(
            gc_capture((char *[]){python, "-c", ask_mpi4py, NULL}, variables->items, "", GC_QUERY_LIMIT_MS, &status));
    free(python);
    free(path);
    return mpi;
}

/* The real program may be an argument of a wrapper, such as env, a debugger or a profiler. */
struct gc_program_mpi gc_program_mpi_find(char *const *program, const struct gc_strings *variables)
{
    for (int i = 0; i < WORDS_EXAMINED && program[i]; i++) {
        struct gc_program_mpi mpi = examine(program[i], variables);

        mpi.is_linked &= i == 0;
        mpi.program = program[i];
        if (mpi.library || mpi.uses_gpucoll)
            return mpi;
    }
    return (struct gc_program_mpi){0};
}
