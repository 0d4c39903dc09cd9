/*
 * The unwinder takes a microsecond or more. So it runs once for each return address in a wrapper, and leaves a rule
 * for that frame, which later calls follow with a load or two:
 *
 *  - If the frame pointer points to a record of the caller's frame pointer and the return address, it always does at
 *    that instruction.
 *  - Otherwise the frame has a fixed size, since compilers keep such a record in any frame that grows or is realigned.
 *    On x86-64 the return address is its last word. The caller's frame pointer is then not known.
 *
 * A frame that fits neither rule, or whose rule needs a register that is not known, takes the unwinder every time.
 */
#include "runtime/debug/caller.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unwind.h>

#if defined(__x86_64__)
enum { HAS_RECORDS = true, CALLS_PUSH = true, FRAME_POINTER = 6 };
#elif defined(__aarch64__)
enum { HAS_RECORDS = true, CALLS_PUSH = false, FRAME_POINTER = 29 };
#else
enum { HAS_RECORDS = false, CALLS_PUSH = false, FRAME_POINTER = 0 };
#endif

/* Any other rule is the frame's size in words. */
enum { NO_RULE = 0, RULE_BITS = 16, BY_RECORD = (1 << RULE_BITS) - 1 };
enum { SLOT_BITS = 11, PROBES = 8 };

/* A function's registers during its call. */
struct frame {
    gc_site site;
    const void *const *stack, *const *record;
};

struct walk {
    struct frame frame;
    const void *const *callee_record;
    int (*is_wrapper)(gc_site);
    bool has_begun, may_learn;
};

/* A site above its rule. A slot is written once. */
static _Atomic uint64_t rules[(1 << SLOT_BITS) + PROBES];

static struct {
    __typeof__(_Unwind_Backtrace) *backtrace;
    __typeof__(_Unwind_GetIP) *site;
    __typeof__(_Unwind_GetCFA) *stack;
    __typeof__(_Unwind_GetGR) *get_register;
} unwinder;

static _Atomic uint64_t *slots_of(gc_site site)
{
    return &rules[(uint64_t)(uintptr_t)site * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS)];
}

static unsigned recall(gc_site site)
{
    _Atomic uint64_t *slots = slots_of(site);

    for (int i = 0; i < PROBES; i++) {
        const uint64_t entry = atomic_load_explicit(&slots[i], memory_order_relaxed);

        if (entry >> RULE_BITS == (uintptr_t)site)
            return entry & BY_RECORD;
    }
    return NO_RULE;
}

static void remember(gc_site site, unsigned rule)
{
    const uint64_t entry = (uint64_t)(uintptr_t)site << RULE_BITS | rule;
    _Atomic uint64_t *slots = slots_of(site);

    if (rule == NO_RULE || entry >> RULE_BITS != (uintptr_t)site)
        return;
    for (int i = 0; i < PROBES; i++) {
        uint64_t found = 0;

        if (atomic_compare_exchange_strong(&slots[i], &found, entry) || found == entry)
            return;
    }
}

/* The frame pointer may hold anything, such as the address of a variable with AddressSanitizer's guards around it. */
__attribute__((no_sanitize_address)) static unsigned find_rule(const struct frame *frame, const struct frame *caller)
{
    const uintptr_t record = (uintptr_t)frame->record, words = caller->stack - frame->stack;
    const bool is_inside =
        record % sizeof record == 0 && record >= (uintptr_t)frame->stack && record <= (uintptr_t)(caller->stack - 2);

    if (is_inside && frame->record[1] == caller->site) {
        const bool is_realigned = CALLS_PUSH && frame->record + 2 != caller->stack;

        return frame->record[0] == caller->record && !is_realigned ? BY_RECORD : NO_RULE;
    }
    return CALLS_PUSH && words < BY_RECORD && caller->stack[-1] == caller->site ? words : NO_RULE;
}

static struct frame above_record(const void *const *record)
{
    return (struct frame){.site = record[1], .stack = record + 2, .record = record[0]};
}

static bool follow_rule(struct frame *frame)
{
    const unsigned rule = recall(frame->site);

    if (rule == NO_RULE || (rule == BY_RECORD && !frame->record))
        return false;
    if (rule == BY_RECORD)
        *frame = above_record(frame->record);
    else
        *frame = (struct frame){.site = frame->stack[rule - 1], .stack = frame->stack + rule};
    return true;
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    const struct frame frame = {
        .site = (gc_site)unwinder.site(context),
        .stack = (const void *const *)unwinder.stack(context),
        .record = HAS_RECORDS ? (const void *const *)unwinder.get_register(context, FRAME_POINTER) : NULL,
    };

    if (!frame.site)
        return _URC_END_OF_STACK;
    if (walk->has_begun) {
        if (walk->may_learn)
            remember(walk->frame.site, find_rule(&walk->frame, &frame));
        walk->frame = frame;
        return walk->is_wrapper && walk->is_wrapper(frame.site) ? _URC_NO_REASON : _URC_END_OF_STACK;
    }
    if (frame.site == walk->frame.site) {
        walk->has_begun = true;
        walk->may_learn = HAS_RECORDS && (!CALLS_PUSH || frame.stack == walk->callee_record + 2);
        walk->frame = frame;
    }
    return _URC_NO_REASON;
}

static void load_unwinder(void)
{
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);

    if (library && (*(void **)&unwinder.site = dlsym(library, "_Unwind_GetIP")) &&
        (*(void **)&unwinder.stack = dlsym(library, "_Unwind_GetCFA")) &&
        (*(void **)&unwinder.get_register = dlsym(library, "_Unwind_GetGR")))
        *(void **)&unwinder.backtrace = dlsym(library, "_Unwind_Backtrace");
}

__attribute__((cold, noinline)) static gc_site unwind(gc_site site, const void *frame, int (*is_wrapper)(gc_site))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct walk walk = {.frame.site = site, .callee_record = frame, .is_wrapper = is_wrapper};

    pthread_once(&once, load_unwinder);
    if (unwinder.backtrace)
        unwinder.backtrace(visit, &walk);
    return walk.frame.site;
}

gc_site gc_caller_find(gc_site site, const void *frame, int (*is_wrapper)(gc_site))
{
    struct frame wrapper = HAS_RECORDS ? above_record(frame) : (struct frame){0};

    wrapper.site = site;
    while (follow_rule(&wrapper))
        if (!is_wrapper || !is_wrapper(wrapper.site))
            return wrapper.site;
    return unwind(site, frame, is_wrapper);
}
