// Packs the values that are not skipped, in order, in one pass. Each warp gathers its own in shared memory, and
// writes them out once it knows how many came before.
#pragma once
#include "order/statistics.cuh"
#include "scan/look_back.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index size, results;
};

struct Kept {
    using State = Index;
    static State identity() { return 0; }
    static State merge(State a, State b) { return a + b; }
};

KERNEL(Params) {
    constexpr int LANES = Pack<Body>::LANES;
    constexpr Index CHUNK = 32 * LANES, SPAN = UNROLL * CHUNK;
    __shared__ Value kept[WARPS][SPAN];
    __shared__ u32 counts[WARPS];
    p.context.begin();
    const u32 tile = take_ticket(p.context.counters), warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const Index first = (Index(tile) * WARPS + warp) * SPAN + lane * LANES;

    Faults faults;
    Pack<Body> packs[UNROLL];
    const Body::Row source = p.body.row(0);
    UNROLLED(u, UNROLL) packs[u].fetch(p.body, source, first + u * CHUNK, p.size);
    u32 count = 0;
    UNROLLED(u, UNROLL) {
        packs[u].settle();
        At<0, Body::Outputs> items[LANES];
        u32 place = count;
        UNROLLED(j, LANES) {
            items[j] = packs[u].compute(p.body, j, 0, faults).first;
            items[j].skip |= j >= packs[u].live;
            const u32 keepers = __ballot_sync(WHOLE_WARP, !items[j].skip);
            place += __popc(keepers & ((1u << lane) - 1)), count += __popc(keepers);
        }
        UNROLLED(j, LANES) if (!items[j].skip) kept[warp][place++] = items[j].value;
    }
    if (lane == 0) counts[warp] = count;
    __syncthreads();
    u32 before = 0, own = 0;
    UNROLLED(w, WARPS) before += w < warp ? counts[w] : 0, own += counts[w];
    const Index start = look_back<Kept>(p.context.scratch, tile, 0, own, true) + before;

    count = min(Index(count), p.results - min(start, p.results));
    // Each store of the warp starts on a multiple of 32 results, so that it fills the sectors that it touches.
#pragma unroll 4
    for (int i = lane - start % 32; i < int(count); i += 32) {
        if (i >= 0) finish_one(p.epilogue, start + i, statistics({kept[warp][i]}), faults);
    }
    faults.report(p.context);
}
