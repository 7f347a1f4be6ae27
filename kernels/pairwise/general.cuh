// Pairs with any number of features, in tiles of few rows. Each slab is a run, and a thread keeps the states of ROWS
// rows. The next slab is on its way meanwhile, so that a thin result costs little more than reading its long side.
//
// Where tiles are too few to fill the card, several blocks share one's features, and the last to finish merges them.
#pragma once
#include "collective.cuh"
#include "pairwise/tile.cuh"

struct Params : Pairs {
    // The features that one block takes.
    Index stretch;
};

using States = Reducer::State[ROWS][COLUMNS];

// Adds the first `features` of the slabs to the states of the pairs from `row` and `column` on.
__forceinline__ void add_slab(const Pairs& p, States& states, u32 row, u32 column, u32 features, Faults& faults) {
    Reducer::Run runs[ROWS][COLUMNS];
    UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) runs[r][c] = Reducer::start();
    run_slab<UNROLL>(p, runs, features, faults, [&](int r) { return row + r; }, [&](int c) { return column + c; });
    if (are_sound(runs)) {
        UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) Reducer::absorb(states[r][c], runs[r][c]);
        return;
    }
    u32 unsound = 0;
    UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) {
        if (Reducer::is_sound(runs[r][c])) Reducer::absorb(states[r][c], runs[r][c]);
        else unsound |= 1 << (r * COLUMNS + c);
    }
    for (; unsound != 0; unsound &= unsound - 1) {
        const u32 pair = __ffs(unsound) - 1;
        const auto state = fold_carefully(p, features, faults, [&](u32 feature) {
            return StagedPair{row + pair / COLUMNS, column + pair % COLUMNS, feature};
        });
        UNROLLED(r, ROWS) UNROLLED(c, COLUMNS)
            states[r][c] = Reducer::merge(states[r][c], pair == r * COLUMNS + c ? state : Reducer::identity());
    }
}

// The whole block calls this. It is true in the one block that then has the states of all the features.
__forceinline__ bool merge_stretches(const Pairs& p, States& states, bool has_rows) {
    const auto partial = [&](u32 stretch, int r, int c) -> Reducer::State& {
        const u32 pair = ((blockIdx.x * gridDim.y + stretch) * ROWS + r) * COLUMNS + c;
        return static_cast<Reducer::State*>(p.context.scratch)[pair * THREADS + threadIdx.x];
    };
    if (has_rows) UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) partial(blockIdx.y, r, c) = states[r][c];
    if (!is_last_to_arrive(p.context.counters + blockIdx.x, gridDim.y)) return false;
    UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) states[r][c] = Reducer::identity();
#pragma unroll(ROWS <= 2 ? 8 / ROWS : 1)
    for (u32 stretch = 0; has_rows && stretch < gridDim.y; ++stretch)
        UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) states[r][c] = Reducer::merge(states[r][c], partial(stretch, r, c));
    return true;
}

KERNEL(Params) {
    p.context.begin();
    Tile tile = Tile::first(p);
    const u32 row = row_group() * ROWS, column = threadIdx.x % 32 * COLUMNS;
    const Index begin = blockIdx.y * p.stretch, end = min(begin + p.stretch, p.features);
    Faults faults;
    Sink sink;
    do {
        States states;
        UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) states[r][c] = Reducer::identity();
        Shares<> shares;
        shares.fetch<true>(p, tile, begin);
#pragma unroll 1
        for (Index first = begin; first < end; first += SLAB) {
            shares.put();
            if (first + SLAB < end) shares.fetch<true>(p, tile, first + SLAB);
            if (tile.has(row)) add_slab(p, states, row, column, min(end - first, Index(SLAB)), faults);
            __syncthreads();
        }
        if (SPLITS && !merge_stretches(p, states, tile.has(row))) return faults.report(p.context);
        UNROLLED(r, ROWS) sink.take(p, tile, row + r, faults, [&](int c) { return Reducer::finish(states[r][c]); });
    } while (tile.advance());
    sink.close(p, tile, faults);
}
