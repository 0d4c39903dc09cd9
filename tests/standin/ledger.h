/* What a process holds of the stand-in driver, which exports this as standin_ledger. */
#ifndef STANDIN_LEDGER_H
#define STANDIN_LEDGER_H

struct ledger {
    _Atomic long bytes;        /* of device, managed and pinned memory, less what it has imported */
    _Atomic long acquisitions; /* of memory, streams, events and modules, since it started */
};

#endif
