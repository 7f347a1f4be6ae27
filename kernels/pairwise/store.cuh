// The sink that runs the epilogue on each pair's result, and stores what it makes. Each thread stores its own columns
// of the rows that its warp was given.
#pragma once

struct Sink {
    static constexpr int LANES = Pack<Epilogue>::LANES;
    // Results that cannot be stored as vectors are dealt out one to a lane, so that a warp still stores neighbours.
    static constexpr bool DEALT = LANES < COLUMNS;

    // Which of the tile's columns is this thread's `c`th.
    static u32 column(int c) { return DEALT ? c * 32 + threadIdx.x % 32 : threadIdx.x % 32 * COLUMNS + c; }

    // Takes `result(c)` for each of the thread's columns. `LATE` says that the thread has given later rows already.
    template <bool LATE = false, class Result>
    __forceinline__ void take(const Pairs& p, const Tile& tile, u32 row, Faults& faults, Result result) {
        if (tile.first_row + row < p.rows) store<1>(p, tile, row, 0, faults, [&](int, int c) { return result(c); });
    }

    // Takes the runs of R rows, `step` apart, with no branch between them; or says that some row needs more care.
    template <int R>
    __forceinline__ bool take_sound(const Pairs& p, const Tile& tile, u32 row, u32 step, Faults& faults,
                                    const Reducer::Run (&runs)[R][COLUMNS]) {
        if (tile.first_row + row + (R - 1) * step >= p.rows || !are_sound(runs)) return false;
        store<R>(p, tile, row, step, faults, [&](int r, int c) { return Reducer::finish_run(runs[r][c]); });
        return true;
    }

    __forceinline__ void close(const Pairs& p, const Tile&, Faults& faults) { faults.report(p.context); }

  private:
    template <int R, class Result>
    static __forceinline__ void store(const Pairs& p, const Tile& tile, u32 row, u32 step, Faults& faults,
                                      Result result) {
        UNROLLED(part, COLUMNS / LANES) {
            if (tile.first_column + column(part) >= p.columns) return;
            UNROLLED(r, R) {
                Pack<Epilogue> pack;
                pack.fetch_whole(p.epilogue, p.epilogue.row(tile.batch * p.rows + tile.first_row + row + r * step),
                                 tile.first_column + column(part));
                pack.template finish<true>(p.epilogue, faults,
                                           [&](int c) { return Folds::Results{result(r, part + c)}; });
            }
        }
    }
};
