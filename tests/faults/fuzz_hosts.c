/* Any host file or -H list is refused with a reason, or gives hosts that are safe in a command and add up. */
#include <ctype.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "launcher/hosts/hostfile.h"
#include "tests/faults/fuzz.h"

const int fuzz_runs = 1500;

size_t fuzz_seed(unsigned index, uint8_t bytes[static FUZZ_INPUT_MAX])
{
    static const char *const seeds[] = {
        "a slots=4 max_slots=8\nb:4\nc\nc\n",
        "\xef\xbb\xbf# ours\r\nnode[01-04,07] slots = 2\r\n\r\n\tlocalhost:1",
        "r[1-2]n[8-10]:3,x.example.org,127.0.0.1",
        "a max-slots=2 # no more\nA:999999\n",
        "me@a:2\nme@[fd00::2]:4\n::1 user=you\nb 4 all.q@b 0,0:0,1\n",
    };
    const char *seed = seeds[index % (sizeof seeds / sizeof *seeds)];

    return (size_t)snprintf((char *)bytes, FUZZ_INPUT_MAX, "%s", seed);
}

static bool is_plain(const char *name)
{
    for (const char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("._-", *letter))
            return false;
    return isalnum((unsigned char)*name);
}

static void check(struct gc_hosts *hosts, gpucoll_status_t status, const char *source, int ranks)
{
    long slots = 0;

    REQUIRE(status == GPUCOLL_OK ? hosts->count > 0 : strstr(gpucoll_last_error(), source) != NULL);
    for (int i = 0; i < hosts->count; i++) {
        const char *name = hosts->items[i]->name;

        REQUIRE(strchr(name, ':') ? !name[strspn(name, "0123456789abcdef:.")] : is_plain(name));
        REQUIRE(hosts->items[i]->slots > 0 && (!hosts->items[i]->user || is_plain(hosts->items[i]->user)));
        slots += hosts->items[i]->slots;
    }
    REQUIRE(slots == hosts->slots && slots <= GC_RANKS_MAX && hosts->count <= GC_HOSTS_MAX);
    if (status == GPUCOLL_OK && gc_hosts_fill(hosts, ranks) == GPUCOLL_OK) {
        REQUIRE(gc_hosts_ranks(hosts) == (ranks ? ranks : slots));
        for (int i = 0; i < hosts->count; i++)
            REQUIRE(!hosts->items[i]->max_slots || hosts->items[i]->ranks <= hosts->items[i]->max_slots);
    }
    gc_hosts_free(hosts);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const int file = memfd_create("hosts", 0);
    char path[32], *list = strndup(size ? (const char *)bytes : "", size);
    struct gc_hosts hosts = {0};

    REQUIRE(list && write(file, bytes, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    check(&hosts, gc_hosts_add_file(&hosts, path), path, (int)(size % 50));
    check(&hosts, gc_hosts_add_list(&hosts, list, "-H"), "-H", (int)(size % 7));
    free(list);
    close(file);
    return 0;
}
