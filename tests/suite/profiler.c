/* Attaches through NVTX, as Nsight does, and prints each range when it ends. */
#include <stdint.h>
#include <stdio.h>

enum { CALLBACKS = 1, CORE = 1, RANGE_PUSH_A = 9, RANGE_POP = 11 };

typedef void function(void);

struct callbacks {
    size_t size;
    int (*get_module)(int module, function ****table, unsigned *size);
};

static _Thread_local char open_range[64];

static int push(const char *name)
{
    if (open_range[0])
        printf("unended: %s\n", open_range);
    snprintf(open_range, sizeof open_range, "%s", name);
    return 0;
}

static int pop(void)
{
    printf("range: %s\n", open_range);
    open_range[0] = '\0';
    return 0;
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t));

int InitializeInjectionNvtx2(const void *(*get_table)(uint32_t))
{
    const struct callbacks *callbacks = get_table(CALLBACKS);
    function ***table;
    unsigned size;

    if (!callbacks || !callbacks->get_module(CORE, &table, &size) || size <= RANGE_POP)
        return 0;
    *table[RANGE_PUSH_A] = (function *)push;
    *table[RANGE_POP] = (function *)pop;
    return 1;
}
