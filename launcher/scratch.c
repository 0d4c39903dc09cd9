#include "launcher/scratch.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/words.h"

char *gc_scratch_make(size_t longest)
{
    const char *const bases[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};

    for (size_t i = 0; i < sizeof bases / sizeof *bases; i++) {
        char *path = bases[i] && bases[i][0] == '/' ? gc_format("%s/gpurun.XXXXXX", bases[i]) : NULL;

        if (path && strlen(path) <= longest && mkdtemp(path))
            return path;
        free(path);
    }
    gc_set_error("cannot make a temporary folder: %s.\nSet TMPDIR to a writable one.", strerror(errno));
    return NULL;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *position)
{
    (void)file, (void)kind, (void)position;
    remove(path);
    return 0;
}

void gc_scratch_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
