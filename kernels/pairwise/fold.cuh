// The sink that folds the epilogue's values down each column, so that the matrix is never stored. `Final` runs on the
// columns' results. See store.cuh for the interface. Each thread folds its own columns. In the last block of a strip to
// finish, one thread holds each column's result.
#pragma once
#include "collective.cuh"

struct Sink {
    using States = FoldsAgain::States;
    static constexpr bool DEALT = false;

    States states[COLUMNS];

    __forceinline__ Sink() { UNROLLED(c, COLUMNS) states[c] = FoldsAgain::identity(); }

    static u32 column(int c) { return threadIdx.x % 32 * COLUMNS + c; }

    template <bool LATE = false, class Result>
    __forceinline__ void take(const Pairs& p, const Tile& tile, u32 row, Faults& faults, Result result) {
        if (!tile.has(row)) return;
        UNROLLED(c, COLUMNS) {
            States late = FoldsAgain::identity();
            fold<1>(LATE ? late : states[c], p, tile, row, 0, c, faults, [&](int) { return result(c); });
            if constexpr (LATE) states[c] = FoldsAgain::merge(states[c], late);
        }
    }

    template <int R>
    __forceinline__ bool take_sound(const Pairs& p, const Tile& tile, u32 row, u32 step, Faults& faults,
                                    const Reducer::Run (&runs)[R][COLUMNS]) {
        if (!tile.has(row + (R - 1) * step)) return false;
        return fold_sound(p, tile, row, step, faults, runs);
    }

    // The whole block calls this, once it is done with the pool. Merges the warps, and then the spans.
    __forceinline__ void close(const Pairs& p, const Tile& tile, Faults& faults) {
        States* const warps = shared_at<States>(0);
        UNROLLED(c, COLUMNS) warps[threadIdx.x / 32 * TILE_COLUMNS + column(c)] = states[c];
        __syncthreads();
        const bool owns = threadIdx.x < TILE_COLUMNS && tile.first_column + threadIdx.x < p.columns;
        const auto merged = [](const States* parts, Index count) {
            States total = parts[threadIdx.x];
#pragma unroll 4
            for (Index part = 1; part < count; ++part)
                total = FoldsAgain::merge(total, parts[part * TILE_COLUMNS + threadIdx.x]);
            return total;
        };
        States total;
        if (owns) total = merged(warps, WARPS);
        bool finishes = owns;
        if (p.spans.value > 1) {
            const Index strip = tile.batch * p.strips.value + tile.strip;
            States* const spans = static_cast<States*>(p.context.scratch) + strip * p.spans.value * TILE_COLUMNS;
            if (owns) spans[tile.span * TILE_COLUMNS + threadIdx.x] = total;
            finishes &= is_last_to_arrive(p.context.counters + strip, p.spans.value);
            if (finishes) total = merged(spans, p.spans.value);
        }
        if (finishes)
            finish_one(p.final, tile.batch * p.columns + tile.first_column + threadIdx.x, FoldsAgain::finish(total),
                       faults);
        faults.report(p.context);
    }

  private:
    // Folds in `result(r)` for N rows, `step` apart and all inside the matrix, of the thread's column `c`.
    template <int N, class Result>
    static __forceinline__ void fold(States& into, const Pairs& p, const Tile& tile, u32 row, u32 step, int c,
                                     Faults& faults, Result result) {
        const auto outputs = [&](int r) { return outputs_of(p, tile, row + r * step, column(c), result(r), faults); };
        FoldsAgain::fold<N>(into, outputs, [](int) { return true; });
    }

    // SEEKS_LEAST says that only a column's least result can change its states: 1 if its value, and 2 if its position
    // too. A result rises with its run, so the other runs need be neither sound nor finished.
    template <int R, class Run>
    __forceinline__ bool fold_sound(const Pairs& p, const Tile& tile, u32 row, u32 step, Faults& faults,
                                    const Run (&runs)[R][COLUMNS]) {
        if constexpr (SEEKS_LEAST == 0) {
            if (!are_sound(runs)) return false;
            UNROLLED(c, COLUMNS)
                fold<R>(states[c], p, tile, row, step, c, faults,
                        [&](int r) { return Reducer::finish_run(runs[r][c]); });
        } else {
            Run least[COLUMNS];
            u32 places[COLUMNS] = {};
            bool sound = true;
            UNROLLED(c, COLUMNS) {
                least[c] = runs[0][c];
                UNROLLED(r, R - 1) least[c] = Extremum<false, Run>::merge(least[c], runs[r + 1][c]);
                sound &= Reducer::is_sound(least[c]) & !is_nan(least[c]);
                if constexpr (SEEKS_LEAST == 2) {
                    // An earlier run that is a little greater might have the same root.
                    constexpr bool ROOTS = is_same<Reducer, Norm<Run>>;
                    const Run near = ROOTS ? least[c] * Run(sizeof(Run) == 4 ? 1 + 0x1p-21 : 1 + 0x1p-50) : least[c];
                    Run first = runs[R - 1][c];
                    places[c] = R - 1;
                    UNROLLED(i, R - 1)
                        if (const int r = R - 2 - i; runs[r][c] <= near) places[c] = r, first = runs[r][c];
                    sound &= !ROOTS | (first == least[c]);
                }
            }
            if (!sound) return false;
            UNROLLED(c, COLUMNS)
                fold<1>(states[c], p, tile, row + places[c] * step, 0, c, faults,
                        [&](int) { return Reducer::finish_run(least[c]); });
        }
        return true;
    }
};
