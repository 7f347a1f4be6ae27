// The sink for results whose rows, not columns, are neighbours in memory. It keeps a tile's in the pool from byte
// TURN_AT on, and stores them when it closes. The epilogue has one plain store, and a span is one tile. See
// store.cuh for the interface.
#pragma once

template <class Value = decltype(At<0, Epilogue::Outputs>::value)> struct TurningSink {
    static constexpr bool DEALT = true;

    static u32 column(int c) { return c * 32 + threadIdx.x % 32; }

    template <bool LATE = false, class Result>
    __forceinline__ void take(const Pairs& p, const Tile& tile, u32 row, Faults& faults, Result result) {
        UNROLLED(c, COLUMNS) {
            if (tile.has(row)) at(row, column(c)) = outputs_of(p, tile, row, column(c), result(c), faults).first.value;
        }
    }

    template <int R>
    __forceinline__ bool take_sound(const Pairs& p, const Tile& tile, u32 row, u32 step, Faults& faults,
                                    const Reducer::Run (&runs)[R][COLUMNS]) {
        if (!are_sound(runs)) return false;
        UNROLLED(r, R) take(p, tile, row + r * step, faults, [&](int c) { return Reducer::finish_run(runs[r][c]); });
        return true;
    }

    // The whole block calls this. It stores as many whole columns at a time as it has threads for.
    __forceinline__ void close(const Pairs& p, const Tile& tile, Faults& faults) {
        const u32 height = tile.end_row - tile.first_row, width = min(p.columns - tile.first_column, Index(TILE_COLUMNS));
        const u32 row = threadIdx.x % height, first = threadIdx.x / height, step = THREADS / height;
        const auto origin = p.epilogue.row(tile.batch * p.rows + tile.first_row + row);
        __syncthreads();
#pragma unroll 4
        for (u32 column = first < step ? first : width; column < width; column += step) {
            Epilogue::Outputs outputs = {};
            outputs.first.value = at(row, column);
            p.epilogue.write<true>(origin, {tile.first_column + column, 1}, &outputs);
        }
        faults.report(p.context);
    }

  private:
    // An odd pitch spreads a row over the banks.
    static __forceinline__ Value& at(u32 row, u32 column) { return shared_at<Value>(TURN_AT)[column * (TILE_ROWS + 1) + row]; }
};
