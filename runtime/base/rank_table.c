#include "runtime/base/rank_table.h"

#include <stdio.h>
#include <string.h>

enum { LINES_MAX = 6, RANGES_MAX = 64, RANGES_SIZE = RANGES_MAX + 32 };
enum { PROCESSES_MAX = 4, PROCESSES_SIZE = 80 * PROCESSES_MAX };

static const void *value_of(const struct gc_rank_table *rank_table, int rank)
{
    return (const char *)rank_table->values + (size_t)rank * rank_table->size;
}

static bool agree(const struct gc_rank_table *rank_table, int a, int b)
{
    return memcmp(value_of(rank_table, a), value_of(rank_table, b), rank_table->size) == 0;
}

bool gc_rank_table_is_unanimous(const struct gc_rank_table *rank_table)
{
    for (int rank = 1; rank < rank_table->ranks; rank++)
        if (!agree(rank_table, 0, rank))
            return false;
    return true;
}

static int member_of(const struct gc_rank_table *rank_table, int rank)
{
    return rank_table->names ? rank_table->names[rank] : rank;
}

static int name_of(const struct gc_rank_table *rank_table, int rank)
{
    return gc_roster_job_rank(rank_table->roster, member_of(rank_table, rank));
}

/* List the ranks that agree with `first`, which is the lowest of them. Returns whether there are several. */
static bool format_ranges(const struct gc_rank_table *rank_table, int first, char text[static RANGES_SIZE])
{
    int used = 0, end = first;

    for (int start = first; start < rank_table->ranks; start++) {
        if (!agree(rank_table, first, start))
            continue;
        if (used > RANGES_MAX) {
            snprintf(text + used, RANGES_SIZE - used, ",...");
            break;
        }
        for (end = start; end + 1 < rank_table->ranks && agree(rank_table, first, end + 1); end++)
            if (name_of(rank_table, end + 1) != name_of(rank_table, end) + 1)
                break;
        used += snprintf(text + used, RANGES_SIZE - used, "%s%d", used ? "," : "", name_of(rank_table, start));
        if (end > start)
            used += snprintf(text + used, RANGES_SIZE - used, "-%d", name_of(rank_table, end));
        start = end;
    }
    return end > first;
}

/* Write " (node06, pid 4210, 4211; node07, pid 977)" for the first few ranks that agree with `first`, or "". */
static void format_processes(const struct gc_rank_table *rank_table, int first, char text[static PROCESSES_SIZE])
{
    const struct gc_process *process, *before = NULL;
    int used = 0, count = 0;

    text[0] = '\0';
    for (int rank = first; rank < rank_table->ranks && count <= PROCESSES_MAX; rank++) {
        process = gc_roster_process(rank_table->roster, member_of(rank_table, rank));
        if (!process || !agree(rank_table, first, rank))
            continue;
        if (count++ == PROCESSES_MAX)
            used += sprintf(text + used, ", ...");
        else if (before && strcmp(before->host, process->host) == 0)
            used += sprintf(text + used, ", %d", process->pid);
        else
            used += sprintf(text + used, "%s%.47s, pid %d", before ? "; " : " (", process->host, process->pid);
        before = process;
    }
    if (used)
        sprintf(text + used, ")");
}

const char *gc_rank_table_name(const struct gc_rank_table *rank_table, int first, char *text, size_t size)
{
    char ranges[RANGES_SIZE], processes[PROCESSES_SIZE];
    const bool are_several = format_ranges(rank_table, first, ranges);

    format_processes(rank_table, first, processes);
    snprintf(text, size, "rank%s %s%s", are_several ? "s" : "", ranges, processes);
    return text;
}

const char *gc_rank_table_format(const struct gc_rank_table *rank_table, char *text, size_t size)
{
    int firsts[LINES_MAX];
    int lines = 0;
    size_t used = 0;

    text[0] = '\0';
    for (int rank = 0; rank < rank_table->ranks && used < size; rank++) {
        char name[2 * RANGES_SIZE + PROCESSES_SIZE], value[128];
        int line = 0;

        while (line < lines && !agree(rank_table, firsts[line], rank))
            line++;
        if (line < lines || (!rank_table->print && !*(const char *)value_of(rank_table, rank)))
            continue;
        if (lines == LINES_MAX) {
            snprintf(text + used, size - used, "\n  and more");
            break;
        }
        firsts[lines++] = rank;
        if (rank_table->print)
            rank_table->print(value_of(rank_table, rank), value, sizeof value);
        used += (size_t)snprintf(text + used, size - used, "%s  %s  %s", used ? "\n" : "",
                                 gc_rank_table_name(rank_table, rank, name, sizeof name),
                                 rank_table->print ? value : (const char *)value_of(rank_table, rank));
    }
    return text;
}
