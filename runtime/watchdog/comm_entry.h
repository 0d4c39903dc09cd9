/* The communicators that this process's watchdog watches. All of this needs the lock of net/loop.h. */
#ifndef GC_WATCHDOG_COMM_ENTRY_H
#define GC_WATCHDOG_COMM_ENTRY_H

#include "runtime/watchdog/monitor.h"

struct gc_comm_entry {
    struct gc_monitor monitor;
    struct gc_monitor_id {
        uint64_t id;
        int64_t rank;
    } key;
    struct gc_address *addresses;                 /* that it owns; NULL until it is about to join */
    void (*dispose)(struct gc_comm_entry *entry); /* frees one that nobody waits for to leave; may be NULL */
    struct gc_reporter *reporter;                 /* NULL unless a report is under way */
    uint64_t turn;                                /* at which it was last tended */
    bool leaving, left;
    struct gc_comm_entry *next, **place; /* the next is older */
};

static inline struct gc_comm_entry *gc_comm_entry_of(struct gc_monitor *monitor)
{
    return (struct gc_comm_entry *)monitor;
}

/* False if memory has run out. */
bool gc_comm_entries_add(struct gc_comm_entry *entry);
void gc_comm_entries_remove(struct gc_comm_entry *entry);

/* Each of these returns NULL if there is none. */
struct gc_comm_entry *gc_comm_entries_newest(void);
struct gc_comm_entry *gc_comm_entries_find(uint64_t id, int64_t rank);

/* The oldest of the largest stands for the job. */
struct gc_comm_entry *gc_comm_entries_largest(void);

/* Its process of the lowest rank in the job, other than the one whose address has the name `shunned`. */
const struct gc_address *gc_comm_entries_first_rank(uint64_t shunned);

/* As struct gc_monitor_actions says. */
gc_site gc_comm_entries_describe(const struct gc_monitor *monitor, struct gc_answer *answer);

/* In a child of fork(). */
void gc_comm_entries_forget(void);

#endif
