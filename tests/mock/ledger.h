/* What a process holds of the mock driver, which exports this as mock_ledger. */
#ifndef MOCK_LEDGER_H
#define MOCK_LEDGER_H

struct ledger {
    _Atomic long bytes;        /* of device, managed and pinned memory, less what it has imported */
    _Atomic long acquisitions; /* of memory, streams, events and modules, since it started */
};

#endif
