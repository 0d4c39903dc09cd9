#include "launcher/hosts/hosts.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "launcher/common/strings.h"

const char *gc_hosts_own_name(struct gc_hosts *hosts)
{
    if (!hosts->own_name[0])
        gethostname(hosts->own_name, sizeof hosts->own_name - 1);
    return hosts->own_name;
}

static bool is_short_for(const char *name, const char *full)
{
    const size_t length = strlen(name);

    return strncasecmp(name, full, length) == 0 && (full[length] == '\0' || full[length] == '.');
}

static bool is_local(struct gc_hosts *hosts, const char *name)
{
    const char *own = gc_hosts_own_name(hosts);

    return is_short_for(name, "localhost.localdomain") || strcmp(name, "127.0.0.1") == 0 || strcmp(name, "::1") == 0 ||
           is_short_for(name, own) || is_short_for(own, name);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(a, b);
}

/* An address has no domain to leave out. */
static size_t short_length(const char *name)
{
    return name[strspn(name, "0123456789.")] && !strchr(name, ':') ? strcspn(name, ".") : strlen(name);
}

static int compare_short_names(const void *a, const void *b)
{
    const size_t length = short_length(a), other = short_length(b);

    return length != other ? (length < other ? -1 : 1) : strncasecmp(a, b, length);
}

static struct gc_host *look_up(const char *name, void *const *tree, int (*compare)(const void *, const void *))
{
    char **found = tfind(name, tree, compare);

    return found ? (struct gc_host *)(*found - offsetof(struct gc_host, name)) : NULL;
}

static void note_form(struct gc_host *host, const char *name)
{
    char *longest = gc_format("%s", host->longest && strlen(host->longest) > strlen(name) ? host->longest : name);

    free(host->longest);
    host->longest = longest;
}

static bool may_be_one(const char *a, const char *b)
{
    return is_short_for(a, b) || is_short_for(b, a);
}

static gpucoll_status_t fail_ambiguous(const char *name)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "\"%.*s\" stands for more than one host here, \"%s\" among them.\n"
                   "Write each in full, or by its IP address if it has this host's short name.",
                   (int)short_length(name), name, name);
}

/* `*host` gets the one that was named before, in this form or a shorter or longer one, or NULL. */
static gpucoll_status_t find_host(struct gc_hosts *hosts, const char *name, struct gc_host **host)
{
    struct gc_host *similar;

    if (is_local(hosts, name)) {
        *host = hosts->local;
        return *host && (*host)->longest && is_short_for(hosts->own_name, name) && !may_be_one(name, (*host)->longest)
                   ? fail_ambiguous(name)
                   : GPUCOLL_OK;
    }
    hosts->has_name_clash |= compare_short_names(name, hosts->own_name) == 0;
    *host = look_up(name, &hosts->by_name, compare_names);
    similar = *host ? NULL : look_up(name, &hosts->by_short_name, compare_short_names);
    if (!similar)
        return GPUCOLL_OK;
    if (may_be_one(name, similar->longest ? similar->longest : similar->name)) {
        *host = similar;
        note_form(similar, similar->name);
        note_form(similar, name);
    } else {
        similar->shares_short_name = hosts->has_name_clash = true;
    }
    return similar->longest && similar->shares_short_name ? fail_ambiguous(name) : GPUCOLL_OK;
}

static struct gc_host *append_host(struct gc_hosts *hosts, const char *name)
{
    struct gc_host *host = gc_check_alloc(calloc(1, sizeof *host + strlen(name) + 1));

    memcpy(host->name, name, strlen(name) + 1);
    host->local = is_local(hosts, name);
    if (host->local)
        hosts->local = host;
    else
        gc_check_alloc(tsearch(host->name, &hosts->by_short_name, compare_short_names));
    if ((hosts->count & (hosts->count - 1)) == 0)
        hosts->items =
            gc_check_alloc(reallocarray(hosts->items, 2 * (size_t)hosts->count + 1, sizeof(struct gc_host *)));
    hosts->items[hosts->count++] = host;
    gc_check_alloc(tsearch(host->name, &hosts->by_name, compare_names));
    return host;
}

void gc_hosts_add_local(struct gc_hosts *hosts)
{
    append_host(hosts, gc_hosts_own_name(hosts))->slots = 1;
}

static gpucoll_status_t check_name(const char *name, const char *kind)
{
    if (!isalnum((unsigned char)*name))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "\"%s\" is no %s name, which starts with a letter or a digit.", name,
                       kind);
    if (name[strspn(name, GC_HOST_LETTERS)])
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "\"%s\" is no %s name, which has only ASCII letters, digits, '.', '_' and '-'.", name, kind);
    return GPUCOLL_OK;
}

static gpucoll_status_t set_user(struct gc_host *host, const char *user)
{
    if (!user || (host->user && strcmp(host->user, user) == 0))
        return GPUCOLL_OK;
    if (host->user)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s is given two users, %s and %s.", host->name, host->user, user);
    host->user = gc_format("%s", user);
    return GPUCOLL_OK;
}

static gpucoll_status_t add_host(struct gc_hosts *hosts, const char *name, const struct gc_host_mention *mention)
{
    const int slots = mention->slots ? mention->slots : 1;
    struct gc_host *host;

    if (slots > GC_RANKS_MAX - hosts->slots)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "there are slots for more than 1,000,000 ranks, which is the limit.");
    if (find_host(hosts, name, &host) != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (!host && hosts->count == GC_HOSTS_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "there are more than 100,000 hosts, which is the limit.");
    if (!host)
        host = append_host(hosts, name);
    if (host->local && is_short_for(hosts->own_name, name))
        note_form(host, name);
    host->counted = mention->slots || host->slots;
    /* A limit holds only if every mention of the host gives one. */
    host->max_slots =
        mention->max_slots && (host->max_slots || !host->slots) ? host->max_slots + mention->max_slots : 0;
    if (host->max_slots > GC_RANKS_MAX)
        host->max_slots = GC_RANKS_MAX;
    host->slots += slots;
    hosts->slots += slots;
    return set_user(host, mention->user);
}

gpucoll_status_t gc_hosts_add(struct gc_hosts *hosts, const char *name, const struct gc_host_mention *mention)
{
    char canonical[INET6_ADDRSTRLEN];
    struct in6_addr address;

    if (mention->user && check_name(mention->user, "user") != GPUCOLL_OK)
        return GPUCOLL_ERR_ARGUMENT;
    if (!strchr(name, ':'))
        return check_name(name, "host") == GPUCOLL_OK ? add_host(hosts, name, mention) : GPUCOLL_ERR_ARGUMENT;
    if (inet_pton(AF_INET6, name, &address) != 1)
        return gc_fail(
            GPUCOLL_ERR_ARGUMENT,
            "\"%.80s\" is not HOST:SLOTS, and no IPv6 address without a zone, such as fd00::2 or [fd00::2]:4.", name);
    return add_host(hosts, inet_ntop(AF_INET6, &address, canonical, sizeof canonical), mention);
}

struct gc_host *gc_hosts_find(struct gc_hosts *hosts, const char *name)
{
    return is_local(hosts, name) ? hosts->local : look_up(name, &hosts->by_short_name, compare_short_names);
}

/* Give each host up to `rounds` times its slots more, in order, and return how many ranks are still left. */
static int distribute(struct gc_hosts *hosts, int left, long rounds)
{
    for (int i = 0; i < hosts->count && left > 0; i++) {
        struct gc_host *host = hosts->items[i];
        long share = rounds ? rounds * host->slots : 1;

        if (host->max_slots && share > host->max_slots - host->ranks)
            share = host->max_slots - host->ranks;
        if (share > left)
            share = left;
        host->ranks += (int)share;
        left -= (int)share;
    }
    return left;
}

static long open_slots(const struct gc_hosts *hosts)
{
    long slots = 0;

    for (int i = 0; i < hosts->count; i++)
        if (!hosts->items[i]->max_slots || hosts->items[i]->ranks < hosts->items[i]->max_slots)
            slots += hosts->items[i]->slots;
    return slots;
}

void gc_hosts_keep_first(struct gc_hosts *hosts, int count)
{
    while (hosts->count > count) {
        struct gc_host *host = hosts->items[--hosts->count];

        tdelete(host->name, &hosts->by_name, compare_names);
        if (host->local)
            hosts->local = NULL;
        if (look_up(host->name, &hosts->by_short_name, compare_short_names) == host)
            tdelete(host->name, &hosts->by_short_name, compare_short_names);
        free(host->longest);
        free(host->user);
        free(host);
    }
}

void gc_hosts_keep_local(struct gc_hosts *hosts)
{
    for (int i = 0; hosts->local && i < hosts->count; i++)
        if (hosts->items[i] == hosts->local) {
            hosts->items[i] = hosts->items[0];
            hosts->items[0] = hosts->local;
        }
    gc_hosts_keep_first(hosts, hosts->local != NULL);
    if (!hosts->local)
        gc_hosts_add_local(hosts);
}

gpucoll_status_t gc_hosts_fill(struct gc_hosts *hosts, int total)
{
    long slots = open_slots(hosts);
    int left;

    if (total == 0 && slots > GC_RANKS_MAX)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "the hosts have %ld slots, and the limit is 1,000,000 ranks.\nGive -np.",
                       slots);
    left = distribute(hosts, total ? total : (int)slots, 1);
    /* The surplus goes out in whole rounds of slots, and what remains of it one rank at a time. */
    while (left > 0) {
        slots = open_slots(hosts);
        if (slots == 0)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "-np is %d, and the hosts' max_slots allow only %d.", total,
                           total - left);
        left = distribute(hosts, left, left / slots);
    }
    while (hosts->items[hosts->count - 1]->ranks == 0)
        gc_hosts_keep_first(hosts, hosts->count - 1);
    return GPUCOLL_OK;
}

long gc_hosts_slots(const struct gc_hosts *hosts)
{
    long slots = 0;

    for (int i = 0; i < hosts->count; i++)
        slots += hosts->items[i]->slots;
    return slots;
}

int gc_hosts_ranks(const struct gc_hosts *hosts)
{
    int ranks = 0;

    for (int i = 0; i < hosts->count; i++)
        ranks += hosts->items[i]->ranks;
    return ranks;
}

struct gc_host *gc_hosts_host_of(const struct gc_hosts *hosts, int rank)
{
    struct gc_host **host = hosts->items;

    while ((rank -= (*host)->ranks) >= 0)
        host++;
    return *host;
}

void gc_hosts_free(struct gc_hosts *hosts)
{
    gc_hosts_keep_first(hosts, 0);
    free(hosts->items);
    *hosts = (struct gc_hosts){0};
}
