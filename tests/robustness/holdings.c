#include "tests/robustness/holdings.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "tests/robustness/breaker.h"
#include "tests/suite/check.h"
#include "tests/suite/gpu.h"

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

enum { PATIENCE_MS = 5000, NAP_MS = 10 };

static long count_entries(const char *path)
{
    DIR *folder = opendir(path);
    long count = 0;

    if (!folder)
        GIVE_UP("cannot read %s", path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static long count_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];
    long count = 0;

    if (!maps)
        GIVE_UP("cannot read /proc/self/maps");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "/memfd:gpucoll") || strstr(line, "/dev/shm/gpucoll");
    fclose(maps);
    return count;
}

struct holdings holdings_now(void)
{
    const struct mallinfo2 heap = mallinfo2();

    return (struct holdings){
        .descriptors = count_entries("/proc/self/fd"),
        .threads = count_entries("/proc/self/task"),
        .events = breaker_live_events(),
        .segments = count_segments(),
        .driver = gpu.ledger ? gpu.ledger->bytes : 0,
        .heap = (long)(heap.uordblks + heap.hblkhd),
    };
}

void holdings_check(struct holdings before)
{
    struct holdings after;

    for (int waited = 0; waited < PATIENCE_MS; waited += NAP_MS) {
        after = holdings_now();
        if (after.descriptors <= before.descriptors && after.threads <= before.threads &&
            after.events <= before.events && after.segments <= before.segments && after.driver <= before.driver)
            return;
        sleep_ms(NAP_MS);
    }
    FAIL("it has gained %ld descriptors, %ld threads, %ld events, %ld segments and %ld bytes from the driver",
         after.descriptors - before.descriptors, after.threads - before.threads, after.events - before.events,
         after.segments - before.segments, after.driver - before.driver);
}
