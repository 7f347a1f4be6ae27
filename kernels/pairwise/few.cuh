// Pairs with few features: one slab holds them all, and one run folds them. A warp takes ROWS rows at a time. Each
// thread holds the results of COLUMNS pairs in each of those rows, and hands them to the sink.
#pragma once
#include "pairwise/tile.cuh"

using Params = Pairs;

KERNEL(Params) {
    p.context.begin();
    Tile tile = Tile::first(p);
    const u32 column = threadIdx.x % 32 * COLUMNS;
    Faults faults;
    Sink sink;
    bool is_first = true;
    do {
        stage<true>(p, tile, 0, is_first);
        is_first = false;
#pragma unroll 1
        for (u32 row = row_group() * ROWS; row < TILE_ROWS && tile.has(row); row += WARPS * ROWS) {
            Reducer::Run runs[ROWS][COLUMNS];
            UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) runs[r][c] = Reducer::start();
            run_slab<UNROLL>(
                p, runs, p.features, faults, [&](int r) { return row + r; }, [&](int c) { return column + c; });
#ifdef FOLDS_AGAIN
            // With no stores to wait for, a test for each row would show in the time.
            if (sink.take_sound(p, tile, row, 1, faults, runs)) continue;
#endif
            u32 unsound = 0;
            UNROLLED(r, ROWS) {
                bool sound = true;
                UNROLLED(c, COLUMNS) sound &= Reducer::is_sound(runs[r][c]);
                if (sound) sink.take(p, tile, row + r, faults, [&](int c) { return Reducer::finish_run(runs[r][c]); });
                else unsound |= 1 << r;
            }
            for (; unsound != 0; unsound &= unsound - 1) {
                const u32 again = row + __ffs(unsound) - 1;
                // A pair's result must not depend on its neighbours, or equal points would not tie.
                Reducer::Run line[1][COLUMNS];
                UNROLLED(c, COLUMNS) line[0][c] = Reducer::start();
                run_slab<1>(
                    p, line, p.features, faults, [&](int) { return again; }, [&](int c) { return column + c; });
                sink.take<true>(p, tile, again, faults, [&](int c) {
                    if (Reducer::is_sound(line[0][c])) return Reducer::finish_run(line[0][c]);
                    return Reducer::finish(fold_carefully(
                        p, p.features, faults, [&](u32 feature) { return StagedPair{again, column + c, feature}; }));
                });
            }
        }
#ifdef FOLDS_AGAIN
        __syncthreads();
#endif
    } while (tile.advance());
    sink.close(p, tile, faults);
}
