/* The kernel that packs and unpacks. A thread takes a word of the packed form, and works out where the array has it. */
#ifndef GC_GPU_PACK_PATTERN_H
#define GC_GPU_PACK_PATTERN_H

#include "collectives/reduce/gpu/reduce_copy.h"

INLINE uint64_t offset_in_unit(const struct gc_pack_job *job, uint64_t position)
{
    uint64_t count = job->segment_count;

    if (count == 0)
        return position;

    const gpucoll_segment_t *segment =
        AT(gpucoll_segment_t, kernel_address(job->segments, count * sizeof(gpucoll_segment_t)));

    for (; count > 1; count -= count / 2)
        if (segment[count / 2].position <= position)
            segment += count / 2;
    return (uint64_t)segment->offset + (position - segment->position);
}

INLINE uint64_t address_in_array(const struct gc_pack_job *job, uint64_t position)
{
    uint64_t index = position / job->unit_bytes;
    uint64_t address = job->first_unit + offset_in_unit(job, position % job->unit_bytes);

    /* With an index that is not constant, each thread would first copy the job to its own memory. */
    UNROLL
    for (int32_t i = 0; i < GPUCOLL_PATTERN_DIMENSIONS; i++) {
        if (i < job->dimension_count) {
            address += index % job->dimensions[i].count * (uint64_t)job->dimensions[i].stride;
            index /= job->dimensions[i].count;
        }
    }
    return address + index * (uint64_t)job->extent;
}

INLINE void copy_word(uint64_t to, uint64_t from, int size)
{
    if (size == sizeof(struct vector))
        store_vector(to, load_vector(from));
    else
        store_bits(to, size, load_bits(from, size));
}

/* The bytes after the last whole word go one by one. */
INLINE void run_pack(const struct gc_pack_job *job, struct thread_range threads)
{
    const uint64_t packed = kernel_address(job->packed, job->bytes);
    const uint64_t words = job->bytes / job->word, pieces = words + job->bytes % job->word;

    ROLLED
    for (uint64_t i = threads.index; i < pieces; i += threads.count) {
        const int size = i < words ? job->word : 1;
        const uint64_t start = i < words ? i * job->word : words * job->word + (i - words);
        const uint64_t in_array = kernel_address(address_in_array(job, job->position + start), size);

        copy_word(job->unpacks ? in_array : packed + start, job->unpacks ? packed + start : in_array, size);
    }
}

#endif
