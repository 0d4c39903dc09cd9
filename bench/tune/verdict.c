#include "bench/tune/verdict.h"

#include <math.h>

static bool wins(const struct tune_result *result)
{
    return result->ratio >= TUNE_MARGIN;
}

/* Where a straight line between a win and a loss meets the margin, on logarithmic scales. */
static uint64_t crossing(const struct tune_result *win, const struct tune_result *loss)
{
    double share = log(win->ratio / TUNE_MARGIN) / log(win->ratio / loss->ratio);
    return (uint64_t)llround((double)win->bytes * pow((double)loss->bytes / (double)win->bytes, share));
}

static bool wins_everywhere(const struct tune_result *results, int count)
{
    for (int i = 0; i < count; i++)
        if (!wins(&results[i]))
            return false;
    return count > 0;
}

struct gc_size_ranges tune_verdict(enum gc_kind kind, const struct tune_result *results, int count)
{
    struct gc_size_ranges ranges = {0};
    if (kind == GC_BARRIER || kind == GC_P2P_BATCH) {
        if (wins_everywhere(results, count) && (kind == GC_BARRIER || results[count - 1].bytes >= TUNE_LARGE_MESSAGE))
            ranges.items[ranges.count++] = GC_EVERY_SIZE;
        return ranges;
    }
    for (const struct tune_result *result = results, *last = results + count - 1; result <= last; result++) {
        if (!wins(result))
            continue;
        if (result == results || !wins(result - 1))
            ranges.items[ranges.count++].from = result == results ? 0 : crossing(result, result - 1);
        ranges.items[ranges.count - 1].to =
            result == last || wins(result + 1) ? result->bytes : crossing(result, result + 1);
    }
    return ranges;
}
