#include "runtime/watch/ledger.h"

#include <stdlib.h>

static void add_account(struct gc_statement *statement, const struct gc_ledger *ledger, int peer)
{
    const struct gc_account account = {peer, atomic_load(&ledger->tallies[peer].sends),
                                       atomic_load(&ledger->tallies[peer].receives)};

    if (account.sends || account.receives)
        statement->accounts[statement->count++] = account;
}

void gc_ledger_state(const struct gc_ledger *ledger, int rank, int ranks, struct gc_statement *statement)
{
    int distance = 1;

    *statement = (struct gc_statement){0};
    if (!ledger->tallies || atomic_load(&ledger->incomplete))
        return;
    for (; distance < ranks && statement->count + 2 <= GC_ACCOUNTS; distance++) {
        if (distance <= rank)
            add_account(statement, ledger, rank - distance);
        if (distance < ranks - rank)
            add_account(statement, ledger, rank + distance);
    }
    statement->reach = (uint32_t)distance;
}

static struct gc_account account_of(const struct gc_statement *statement, int peer)
{
    for (uint32_t i = 0; i < statement->count; i++)
        if (statement->accounts[i].peer == peer)
            return statement->accounts[i];
    return (struct gc_account){.peer = peer};
}

enum gc_standing gc_statement_compare(const struct gc_statement *own, int rank, const struct gc_statement *theirs,
                                      int peer)
{
    const uint32_t distance = (uint32_t)abs(rank - peer);
    const struct gc_account here = account_of(own, peer), there = account_of(theirs, rank);

    if (distance >= own->reach || distance >= theirs->reach)
        return GC_STANDING_UNKNOWN;
    return (int32_t)(there.receives - here.sends) > 0 || (int32_t)(there.sends - here.receives) > 0 ? GC_BEHIND
                                                                                                    : GC_ABREAST;
}
