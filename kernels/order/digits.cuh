// Ahead of `radix.cuh`, counts each line's keys by each of their bytes. Scratch starts with the counts, as zeros. Each
// block counts a stretch of one line in shared memory, and a thread for each digit adds that to the line's counts.
#pragma once
#include "order/keys.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index length, stretch;
    Divisor parts;
};

KERNEL(Params) {
    constexpr int DIGITS = sizeof(Value);
    static_assert(THREADS == 256);
    __shared__ u32 counts[DIGITS][256];
    UNROLLED(d, DIGITS) counts[d][threadIdx.x] = 0;
    __syncthreads();
    p.context.begin();
    // The sort starts where this ends, which is still in the cache.
    const u32 block = gridDim.x - 1 - blockIdx.x;
    const Index line = p.parts.divide(block), begin = (block - line * p.parts.value) * p.stretch;
    Faults faults;
    visit_keys<UNROLL>(p.body, {line, begin}, min(begin + p.stretch, p.length), faults, [&](Key key) {
        UNROLLED(d, DIGITS) atomicAdd(&counts[d][key >> 8 * d & 255], 1);
    });
    __syncthreads();
    Index* const totals = static_cast<Index*>(p.context.scratch) + u64(line) * DIGITS * 256 + threadIdx.x;
    UNROLLED(d, DIGITS) if (counts[d][threadIdx.x] > 0) atomicAdd(totals + d * 256, Index(counts[d][threadIdx.x]));
    faults.report(p.context);
}
