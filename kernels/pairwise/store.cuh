// The sink that runs the epilogue on each pair's result, and stores what it makes. Each thread stores its own columns
// of the rows that its warp was given. The other sinks have the same members.
#pragma once

struct StoringSink {
    static constexpr int LANES = Pack<Epilogue>::LANES;
    // Results that cannot be stored as vectors are dealt out one to a lane, so that a warp still stores neighbours.
    static constexpr bool DEALT = LANES < COLUMNS;

    // Which of the tile's columns is this thread's `c`th.
    static u32 column(int c) { return DEALT ? c * 32 + threadIdx.x % 32 : threadIdx.x % 32 * COLUMNS + c; }

    // Takes `result(c)` for each of the thread's columns. `LATE` says that the thread has given later rows already.
    template <bool LATE = false, class Result>
    __forceinline__ void take(const Pairs& p, const Tile& tile, u32 row, Faults& faults, Result result) {
        if (tile.has(row)) store<1>(p, tile, row, 0, faults, [&](int, int c) { return result(c); });
    }

    // Takes the runs of R rows, `step` apart, with no branch between them; or says that some row needs more care.
    template <int R>
    __forceinline__ bool take_sound(const Pairs& p, const Tile& tile, u32 row, u32 step, Faults& faults,
                                    const Reducer::Run (&runs)[R][COLUMNS]) {
        if (!tile.has(row + (R - 1) * step) || !are_sound(runs)) return false;
        store<R>(p, tile, row, step, faults, [&](int r, int c) { return Reducer::finish_run(runs[r][c]); });
        return true;
    }

    // The whole block calls this last.
    __forceinline__ void close(const Pairs& p, const Tile&, Faults& faults) { faults.report(p.context); }

  private:
    template <int R, class Result>
    static __forceinline__ void store(const Pairs& p, const Tile& tile, u32 row, u32 step, Faults& faults,
                                      Result result) {
        if (!DEALT && tile.first_column + column(0) >= p.columns) return;
        UNROLLED(r, R) {
            const Index line = tile.batch * p.rows + tile.first_row + row + r * step;
            decltype(result(0, 0)) results[COLUMNS];
            UNROLLED(c, COLUMNS) results[c] = result(r, c);
            // Lanes past the row's first aligned address go one column behind the rest. A warp then fills whole sectors,
            // without which an odd number of columns takes half as long again.
            const bool behind = DEALT && u32(line * p.columns) % 32 + threadIdx.x % 32 >= 32;
            UNROLLED(part, COLUMNS / LANES) {
                const int before = (part + COLUMNS - 1) % COLUMNS;
                const Index first = tile.first_column + (behind ? column(before) : column(part));
                if (DEALT && first >= p.columns) continue;
                Pack<Epilogue> pack;
                pack.fetch_whole(p.epilogue, p.epilogue.row(line), first);
                pack.template finish<true>(p.epilogue, faults, [&](int c) {
                    return Folds::Results{behind ? results[before] : results[part + c]};
                });
            }
        }
    }
};
