// Selects one rank of each long line, a digit of its key at a time from the top: each round counts the keys that
// match so far by their next digit. Nothing is moved, and the time does not depend on the data.
//
// A line that one block takes has all its rounds in one launch. One that is split into `parts` has a launch for each,
// in which the last block to finish picks the digit. One thread runs the epilogue.
#pragma once
#include "order/keys.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index length, stretch;
    Divisor parts;
    Rank rank;
};

constexpr int BINS = 1 << DIGIT_BITS, OWN_BINS = BINS / THREADS, ROUNDS = (KEY_BITS + DIGIT_BITS - 1) / DIGIT_BITS;

struct Search {
    // The digits so far.
    u64 prefix;
    // The complement of how far the least key past those that match is from them, so that zero is none.
    u64 gap;
    // The rank among the keys that match.
    u64 rank;
    u64 nans;
    // Whether the rank is followed by a value that is not NaN.
    u32 has_next;
    u32 arrivals;
};

// What the blocks of a split line have found between them. It lies in scratch, and starts as zeros.
struct Merged {
    Search search;
    u64 bins[BINS];
};

KERNEL(Params) {
    __shared__ alignas(16) u32 bins[BINS];
    __shared__ Search search;
    __shared__ Key next;
    p.context.begin();
    // Every other launch starts where the last one ended, which is still in the cache.
    const u32 block = p.context.pass % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    const Index line = p.parts.divide(block), begin = (block - line * p.parts.value) * p.stretch;
    const Index end = min(begin + p.stretch, p.length);
    const bool split = p.parts.value > 1;
    Merged& merged = static_cast<Merged*>(p.context.scratch)[line];
    if (threadIdx.x == 0) search = {split ? merged.search.prefix : 0};

    Faults faults;
    const u32 last_round = split ? p.context.pass : ROUNDS - 1;
#pragma unroll 1
    for (u32 round = p.context.pass; round <= last_round; ++round) {
        UNROLLED(i, OWN_BINS) bins[i * THREADS + threadIdx.x] = 0;
        if (threadIdx.x == 0) search.gap = 0;
        __syncthreads();
        const u32 shift = max(KEY_BITS - DIGIT_BITS * int(round + 1), 0);
        const Key prefix = search.prefix, span = LAST_KEY >> DIGIT_BITS * round, past = prefix + span + 1;
        if (round == 0) {
            u32 nans = 0;
            visit_keys<UNROLL>(p.body, {line, begin}, end, faults, [&](Key key) {
                atomicAdd(&bins[key >> max(KEY_BITS - DIGIT_BITS, 0)], 1);
                nans += is_float<Value> && key == LAST_KEY;
            });
            UNROLLED(step, 5) nans += shuffle_xor(nans, 1 << step);
            if (threadIdx.x % 32 == 0 && nans > 0) atomicAdd(split ? &merged.search.nans : &search.nans, u64(nans));
        } else {
            // Keys before `past` wrap round, to further than any after it.
            Key gap = ~Key(0);
            visit_keys<UNROLL>(p.body, {line, begin}, end, faults, [&](Key key) {
                if (key - prefix <= span) atomicAdd(&bins[(key - prefix) >> shift], 1);
                gap = min(gap, key - past);
            });
            UNROLLED(step, 5) gap = min(gap, shuffle_xor(gap, 1 << step));
            if (threadIdx.x % 32 == 0 && round == ROUNDS - 1) atomicMax(&search.gap, ~u64(gap));
        }
        __syncthreads();

        Index counts[OWN_BINS];
        if (split) {
            UNROLLED(i, OWN_BINS) {
                const u32 bin = i * THREADS + threadIdx.x;
                if (bins[bin] > 0) atomicAdd(&merged.bins[bin], u64(bins[bin]));
            }
            if (threadIdx.x == 0 && round == ROUNDS - 1) atomicMax(&merged.search.gap, search.gap);
            if (!is_last_to_arrive(&merged.search.arrivals, p.parts.value)) break;
            u64* const own = merged.bins + threadIdx.x * OWN_BINS;
            UNROLLED(i, OWN_BINS) counts[i] = __ldcg(own + i);
            UNROLLED(i, OWN_BINS) own[i] = 0;
            if (threadIdx.x == 0) {
                const Search& all = merged.search;
                search = {prefix, __ldcg(&all.gap), all.rank, __ldcg(&all.nans), all.has_next};
            }
        } else {
            UNROLLED(i, OWN_BINS) counts[i] = bins[threadIdx.x * OWN_BINS + i];
        }
        if (threadIdx.x == 0) {
            const Index count = p.length - search.nans;
            if (round == 0) search.rank = p.rank.among(count), search.has_next = search.rank + 1 < count;
            next = past + Key(~search.gap);
        }

        Index before = 0;
        UNROLLED(i, OWN_BINS) before += counts[i];
        before = sum_before(before);
        const Index rank = search.rank;
        __syncthreads();
        UNROLLED(i, OWN_BINS) {
            const Key key = prefix + (Key(threadIdx.x * OWN_BINS + i) << shift);
            if (rank - before < counts[i]) search.prefix = key, search.rank = rank - before;
            if (rank + 1 - before < counts[i]) next = key;
            before += counts[i];
        }
        __syncthreads();
        if (threadIdx.x == 0 && round == ROUNDS - 1) {
            const Value value = value_of(search.prefix);
            const Found found = {value, 0, search.has_next ? value_of(next) : value, i64(p.length - search.nans)};
            finish_one(p.epilogue, line, statistics(found), faults);
        } else if (threadIdx.x == 0 && split) {
            merged.search = search;
        }
    }
    faults.report(p.context);
}
