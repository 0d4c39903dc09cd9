#include "profiler/election.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENTRANCE, OFFICE };

static struct {
    char path[PATH_MAX + 16];
    int fd;
} file = {.fd = -1};

static bool lock(int command, short type, off_t byte)
{
    return TEMP_FAILURE_RETRY(fcntl(file.fd, command, &(struct flock){type, SEEK_SET, byte, .l_len = 1})) == 0;
}

/* A winner that has resigned meanwhile has removed the file. */
static bool enter(void)
{
    struct stat facts = {0};

    while (facts.st_nlink == 0) {
        if (file.fd >= 0)
            close(file.fd);
        file.fd = open(file.path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
        if (file.fd < 0 || !lock(F_SETLKW, F_WRLCK, ENTRANCE) || fstat(file.fd, &facts) != 0)
            return false;
    }
    return true;
}

static gpucoll_status_t fail(void)
{
    return gc_fail(GPUCOLL_ERR_SYSTEM, "cannot lock and write %.2000s: %s.\nUse another folder, or gpurun --profile.",
                   file.path, strerror(errno));
}

gpucoll_status_t gc_election_stand(const char *folder, char address[static GC_ADDRESS_TEXT_SIZE])
{
    memset(address, 0, GC_ADDRESS_TEXT_SIZE);
    snprintf(file.path, sizeof file.path, "%s/.collector", folder);
    if (!enter())
        return fail();
    if (lock(F_SETLK, F_WRLCK, OFFICE))
        return GPUCOLL_OK;
    return pread(file.fd, address, GC_ADDRESS_TEXT_SIZE - 1, 0) > 0 ? GPUCOLL_OK : fail();
}

gpucoll_status_t gc_election_proclaim(const char *address)
{
    const bool is_written = pwrite(file.fd, address, strlen(address), 0) == (ssize_t)strlen(address);

    return is_written && lock(F_SETLK, F_UNLCK, ENTRANCE) ? GPUCOLL_OK : fail();
}

void gc_election_resign(void)
{
    if (file.fd >= 0 && lock(F_SETLKW, F_WRLCK, ENTRANCE))
        unlink(file.path);
}
