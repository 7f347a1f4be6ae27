// Scans along the last axis, in one pass. Tiles cover the flat index, and with SEGMENTED the scan starts afresh at
// each row, so every length of row is read and written alike.
//
// A warp takes UNROLL chunks in a row, each of one pack for each thread. Each thread holds and stores the results of
// its own packs.
#pragma once
#include "scan/look_back.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index size;
    Divisor length;
};

KERNEL(Params) {
    using R = Folds::Nth<0>;
    using State = R::State;
    constexpr int LANES = Pack<Body>::LANES;
    constexpr Index CHUNK = 32 * LANES, SPAN = UNROLL * CHUNK, TILE = WARPS * SPAN;
    p.context.begin();
    const u32 tile = take_ticket(p.context.counters), warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const Index tile_start = tile * TILE, start = tile_start + warp * SPAN, first = start + lane * LANES;
    const auto row_start = [&](Index index) { return SEGMENTED ? p.length.divide(index) * p.length.value : 0; };

    // Values wait for the tiles before in shared memory, where more fit than in registers.
    using Value = decltype(At<0, Body::Outputs>::value);
    using Values = Vector<Value, LANES>;
    __shared__ Values::Raw held[UNROLL][THREADS];
    __shared__ State spans[WARPS];
    Faults faults;
    Pack<Body> packs[UNROLL];
    const Body::Row source = p.body.row(0);
    UNROLLED(u, UNROLL) packs[u].fetch(p.body, source, first + u * CHUNK, p.size);
    State total = R::identity();
    const Index last_row = row_start(start + SPAN - 1);
    // Lanes past the end need no mask: they come after every result.
    UNROLLED(u, UNROLL) {
        packs[u].settle();
        const Values values = Values::of([&](int j) { return packs[u].compute(p.body, j, 0, faults).first.value; });
        values.store(&held[u][threadIdx.x]);
        UNROLLED(j, LANES) if (!SEGMENTED || first + u * CHUNK + j >= last_row) R::add(total, Item<Value>{values[j]});
    }
    total = merge_warp<R>(total);
    if (lane == 0) spans[warp] = total;
    __syncthreads();
    // What the first few warps have of the row that starts at `from`.
    const auto merge_spans = [&](u32 warps, Index from) {
        State state = R::identity();
        UNROLLED(w, WARPS) if (w < warps && tile_start + (w + 1) * SPAN > from) state = R::merge(state, spans[w]);
        return state;
    };
    const Index tail = row_start(tile_start + TILE - 1);
    const State own = warp == 0 ? merge_spans(WARPS, tail) : R::identity();
    const State earlier = look_back<R>(p.context.scratch, tile, row_start(tile_start) / TILE, own, tail < tile_start);
    State carry = merge_spans(warp, row_start(start));
    if (row_start(start) < tile_start) carry = R::merge(earlier, carry);

    const Epilogue::Row target = p.epilogue.row(0);
#pragma unroll 2
    for (int u = 0; u < UNROLL; ++u) {
        const Index index = first + u * CHUNK;
        const Values values = Values::load(&held[u][threadIdx.x]);
        Pack<Epilogue> results;
        results.fetch(p.epilogue, target, index, p.size);
        // Each lane's place in its row.
        Index places[LANES] = {index - row_start(index)};
        UNROLLED(j, LANES - 1) places[j + 1] = places[j] + 1 == p.length.value ? 0 : places[j] + 1;
        State states[LANES];
        State through = lane == 0 ? carry : R::identity();
        UNROLLED(j, LANES) {
            if (SEGMENTED && places[j] == 0) through = R::identity();
            R::add(through, Item<Value>{values[j]});
            states[j] = through;
        }
        const auto reaches = [&](u32 threads) { return !SEGMENTED || places[LANES - 1] >= threads * LANES; };
        UNROLLED(step, 5) {
            const State before = shuffle_up(through, 1 << step);
            if (lane >= 1 << step && reaches(1 << step)) through = R::merge(before, through);
        }
        const State before = shuffle_up(through, 1);
        carry = shuffle_from(through, 31);
        UNROLLED(j, LANES) if (lane > 0 && (!SEGMENTED || places[j] > j)) states[j] = R::merge(before, states[j]);
        results.finish(p.epilogue, faults, [&](int j) { return Folds::Results{R::finish(states[j])}; });
    }
    faults.report(p.context);
}
