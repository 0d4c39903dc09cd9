#include "runtime/watchdog/arbiter.h"

enum { ENDING_MS = 10000 }; /* after which a process that lives on is taken to be no part of the job that has ended */

static struct gc_grant *find_grant(struct gc_arbiter *arbiter, uint64_t key)
{
    for (struct gc_grant *grant = arbiter->grants; grant < arbiter->grants + GC_ARBITER_GRANTS; grant++)
        if (grant->granted_at && grant->key == key)
            return grant;
    return NULL;
}

static bool grants_ending(struct gc_arbiter *arbiter, int64_t now)
{
    if (arbiter->ending_granted_at && now < arbiter->ending_granted_at + ENDING_MS)
        return false;
    arbiter->ending_granted_at = now;
    return true;
}

bool gc_arbiter_grants(struct gc_arbiter *arbiter, const struct gc_claim *claim, int64_t now)
{
    const int64_t began_at = now - claim->milliseconds;
    struct gc_grant *grant = find_grant(arbiter, claim->key);

    if (claim->milliseconds == 0)
        return grants_ending(arbiter, now);
    if (!grant)
        grant = &arbiter->grants[arbiter->count++ % GC_ARBITER_GRANTS];
    else if (began_at < grant->granted_at && now - grant->began_at < 3 * (grant->granted_at - grant->began_at))
        return false; /* not quite fourfold, since each claim takes its own time to come */
    *grant = (struct gc_grant){claim->key, began_at, now};
    return true;
}
