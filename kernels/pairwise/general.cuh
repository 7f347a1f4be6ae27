// Pairs with any number of features, as accurate as any other reduction. Each slab is a run, and a thread keeps the
// states of ROWS rows. It holds COLUMNS pairs of each, and hands their results to the sink.
#pragma once
#include "pairwise/tile.cuh"

using Params = Pairs;

KERNEL(Params) {
    p.context.begin();
    Tile tile = Tile::first(p);
    const u32 row = threadIdx.x / 32 * ROWS, column = threadIdx.x % 32 * COLUMNS;
    const bool has_rows = tile.first_row + row < p.rows;
    Faults faults;
    Sink sink;
    do {
        Reducer::State states[ROWS][COLUMNS];
        UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) states[r][c] = Reducer::identity();
#pragma unroll 1
        for (Index first_feature = 0; first_feature < p.features; first_feature += SLAB) {
            const u32 features = min(p.features - first_feature, Index(SLAB));
            stage<true>(p, tile, first_feature);
            if (has_rows) {
                Reducer::Run runs[ROWS][COLUMNS];
                UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) runs[r][c] = Reducer::start();
                run_slab<UNROLL>(
                    p, runs, features, faults, [&](int r) { return row + r; }, [&](int c) { return column + c; });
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
                    UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) {
                            states[r][c] =
                                Reducer::merge(states[r][c], pair == r * COLUMNS + c ? state : Reducer::identity());
                    }
                }
            }
            __syncthreads();
        }
        UNROLLED(r, ROWS) sink.take(p, tile, row + r, faults, [&](int c) { return Reducer::finish(states[r][c]); });
    } while (tile.advance());
    sink.close(p, tile, faults);
}
