// Reduces a function of two sets of points over their features, for every pair.
//
// The body's inner axes are [rows, columns, features], and each of its operands ignores the rows or the columns.
// A block stages a slab of features for its tile in shared memory. A warp then takes ROWS rows at a time, and each
// of its threads COLUMNS columns. If FEW, one slab holds all the features, and it serves ROUNDS sets of rows.
#pragma once

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index rows, columns, features;
    Divisor row_tiles, column_tiles;
};

using Reducer = Folds::Nth<0>;
using Operands = decltype(Body::operands);
constexpr int WARPS = THREADS / 32, TILE_ROWS = ROUNDS * WARPS * ROWS, TILE_COLUMNS = 32 * COLUMNS;

// Results that cannot be stored as vectors are dealt out one to a lane, so that a warp still stores neighbours.
constexpr int STORE_LANES = Pack<Epilogue>::LANES;
constexpr bool DEALT = STORE_LANES < COLUMNS;

template <int K> struct Slab {
    using T = typename At<K, Operands>::Element;
    static constexpr bool OF_COLUMNS = COLUMN_OPERANDS >> K & 1;
    static constexpr int POINTS = OF_COLUMNS ? TILE_COLUMNS : TILE_ROWS;

    // Padding spreads a point's features over the banks.
    alignas(16) T values[SLAB][POINTS + 16 / sizeof(T)];

    static __forceinline__ Slab& shared() {
        __shared__ Slab slab;
        return slab;
    }

    // The whole block calls this. Points and features past the end repeat the last.
    static __forceinline__ void stage(const Params& p, Index batch, Index first_point, Index first_feature) {
        const auto& operand = get<K>(p.body.operands);
        const Offset* const strides = operand.strides + Body::Loops::OUTER;
        const u32 feature = threadIdx.x % SLAB;
        const T* const source = operand.base + p.body.space.outer_offset(batch, operand.strides) +
                                Offset(min(first_feature + feature, p.features - 1)) * strides[2];
        const Index last_point = (OF_COLUMNS ? p.columns : p.rows) - 1;
        const auto point = [](int i) { return i * (THREADS / SLAB) + threadIdx.x / SLAB; };
        T loaded[POINTS * SLAB / THREADS];
        UNROLLED(i, POINTS * SLAB / THREADS) loaded[i] = load(source + Offset(min(first_point + point(i), last_point)) * strides[OF_COLUMNS]);
        UNROLLED(i, POINTS * SLAB / THREADS) {
            shared().values[feature][OF_COLUMNS && DEALT ? point(i) % 32 * COLUMNS + point(i) / 32 : point(i)] = loaded[i];
        }
    }
};

// Gives the program one feature of one pair. The compiler joins a thread's reads into vectors.
struct Pair {
    static constexpr bool live = true;
    u32 row, column, feature;

    template <int K> auto operand() const { return Slab<K>::shared().values[feature][Slab<K>::OF_COLUMNS ? column : row]; }
};

KERNEL(Params) {
    p.context.begin();
    const Index band = p.column_tiles.divide(blockIdx.x), batch = p.row_tiles.divide(band);
    const Index first_row = (band - batch * p.row_tiles.value) * TILE_ROWS;
    const Index first_column = (blockIdx.x - band * p.column_tiles.value) * TILE_COLUMNS;
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    Faults faults;

    const auto stage = [&](Index first_feature) {
        for_each<Operands::SIZE>([&](auto k) {
            Slab<k.VALUE>::stage(p, batch, Slab<k.VALUE>::OF_COLUMNS ? first_column : first_row, first_feature);
        });
        __syncthreads();
    };
    const auto item = [&](u32 row, int c, u32 feature) { return p.body.compute(Pair{row, lane * COLUMNS + c, feature}, 0, faults).first; };
    const auto run_slab = [&](Reducer::Run (&runs)[ROWS][COLUMNS], u32 row, u32 features) {
        UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) runs[r][c] = Reducer::start();
#pragma unroll(FEW ? 1 : 4)
        for (u32 feature = 0; feature < features; ++feature) {
            UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) {
                if (const auto next = item(row + r, c, feature); !next.skip) Reducer::push(runs[r][c], next);
            }
        }
    };
    const auto careful = [&](u32 row, int c, u32 features) {
        auto state = Reducer::identity();
#pragma unroll 1
        for (u32 feature = 0; feature < features; ++feature) {
            if (const auto next = item(row, c, feature); !next.skip) Reducer::add(state, next);
        }
        return state;
    };
    const auto finish_row = [&](u32 row, auto result) {
        if (first_row + row >= p.rows) return;
        UNROLLED(part, COLUMNS / STORE_LANES) {
            const Index column = first_column + (part * 32 + lane) * STORE_LANES;
            if (column >= p.columns) return;
            Pack<Epilogue> pack;
            pack.fetch_whole(p.epilogue, p.epilogue.row(batch * p.rows + first_row + row), column);
            pack.template finish<STREAM>(p.epilogue, faults, [&](int c) { return Folds::Results{result(part + c)}; });
        }
    };

    Reducer::Run runs[ROWS][COLUMNS];
    if constexpr (FEW) {
        stage(0);
#pragma unroll 1
        for (u32 row = warp * ROWS; row < TILE_ROWS && first_row + row < p.rows; row += WARPS * ROWS) {
            run_slab(runs, row, p.features);
            u32 unsound = 0;
            UNROLLED(r, ROWS) {
                bool sound = true;
                UNROLLED(c, COLUMNS) sound &= Reducer::is_sound(runs[r][c]);
                if (sound) finish_row(row + r, [&](int c) { return Reducer::finish_run(runs[r][c]); });
                else unsound |= 1 << r;
            }
            for (; unsound != 0; unsound &= unsound - 1) {
                const u32 again = row + __ffs(unsound) - 1;
                finish_row(again, [&](int c) { return Reducer::finish(careful(again, c, p.features)); });
            }
        }
    } else {
        const u32 row = warp * ROWS;
        Reducer::State states[ROWS][COLUMNS];
        UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) states[r][c] = Reducer::identity();
#pragma unroll 1
        for (Index first_feature = 0; first_feature < p.features; first_feature += SLAB) {
            const u32 features = min(p.features - first_feature, Index(SLAB));
            stage(first_feature);
            run_slab(runs, row, features);
            u32 unsound = 0;
            UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) {
                if (Reducer::is_sound(runs[r][c])) Reducer::absorb(states[r][c], runs[r][c]);
                else unsound |= 1 << (r * COLUMNS + c);
            }
            for (; unsound != 0; unsound &= unsound - 1) {
                const int pair = __ffs(unsound) - 1;
                const auto state = careful(row + pair / COLUMNS, pair % COLUMNS, features);
                UNROLLED(r, ROWS) UNROLLED(c, COLUMNS) {
                    states[r][c] = Reducer::merge(states[r][c], pair == r * COLUMNS + c ? state : Reducer::identity());
                }
            }
            __syncthreads();
        }
        UNROLLED(r, ROWS) finish_row(row + r, [&](int c) { return Reducer::finish(states[r][c]); });
    }
    faults.report(p.context);
}
