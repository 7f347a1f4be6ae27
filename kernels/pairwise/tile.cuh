// What the pairwise kernels share. Each reduces a function of two sets of points over their features, for every pair.
//
// The body's inner axes are [rows, columns, features], and each of its operands ignores the rows or the columns.
// A block takes a span of rows for one strip of columns, a tile at a time. It hands the results to a `Sink`, a row
// to a warp and COLUMNS columns to a thread, and each warp's rows in rising order.
// ALIGNED says that every operand's features lie in aligned groups of four neighbours.
#pragma once

struct Pairs {
    Context context;
    Body body;
    Epilogue epilogue;
#ifdef FOLDS_AGAIN
    Final final;
#endif
    Index rows, columns, features, span;
    Divisor spans, strips;
};

// The sum of the squares of its values, which need not be rounded.
template <class T> struct Squares : Sum<T> {
    static void add(f64& state, Item<T> item) { state = fma(f64(item.value), f64(item.value), state); }
    static void push(T& run, Item<T> item) { run = fma(item.value, item.value, run); }
};

using Term = decltype(At<0, Body::Outputs>::value);
using Reducer = Either<SQUARES, Squares<Term>, Folds::Nth<0>>;
using Operands = decltype(Body::operands);
constexpr int WARPS = THREADS / 32, TILE_COLUMNS = 32 * COLUMNS;

extern __shared__ uint4 pool[];

template <class T> __forceinline__ T* shared_at(u32 byte) {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(pool) + byte);
}

struct Tile {
    Index batch, span, strip, first_row, end_row, first_column;

    // A block's first tile. Blocks that run together share their points if they go down `HEIGHT` spans at a time.
    template <int HEIGHT = 1> static __forceinline__ Tile first(const Pairs& p) {
        const Index band = p.strips.divide(blockIdx.x), batch = p.spans.divide(band);
        Index span = band - batch * p.spans.value, strip = blockIdx.x - band * p.strips.value;
        if (HEIGHT > 1 && span / HEIGHT < p.spans.value / HEIGHT) {
            const Index place = span % HEIGHT * p.strips.value + strip;
            span += place % HEIGHT - span % HEIGHT, strip = place / HEIGHT;
        }
        return {batch, span, strip, span * p.span, min(span * p.span + p.span, p.rows), strip * TILE_COLUMNS};
    }

    // Moves down, and says whether there is a tile there. Without LONG_SPANS, a sink's states take no registers until
    // they are used.
    __forceinline__ bool advance() { return LONG_SPANS && (first_row += TILE_ROWS) < end_row; }
};

template <int R> __forceinline__ bool are_sound(const Reducer::Run (&runs)[R][COLUMNS]) {
    bool sound = true;
    UNROLLED(r, R) UNROLLED(c, COLUMNS) sound &= Reducer::is_sound(runs[r][c]);
    return sound;
}

#ifdef FOLDS_AGAIN
#include "pairwise/fold.cuh"
#else
#include "pairwise/store.cuh"
#endif

// One operand's points in one batch. Points past the end repeat the last.
template <int K> struct Points {
    using T = typename At<K, Operands>::Element;
    static constexpr bool OF_COLUMNS = COLUMN_OPERANDS >> K & 1;
    static constexpr int PER_TILE = OF_COLUMNS ? TILE_COLUMNS : TILE_ROWS;

    const T* origin;
    Offset pitch, step;
    Index last;

    __forceinline__ Points(const Pairs& p, Index batch) {
        const auto& operand = get<K>(p.body.operands);
        const Offset* const strides = operand.strides + Body::Loops::OUTER;
        origin = operand.base + p.body.space.outer_offset(batch, operand.strides);
        pitch = strides[OF_COLUMNS], step = strides[2], last = (OF_COLUMNS ? p.columns : p.rows) - 1;
    }

    static Index first(const Tile& tile) { return OF_COLUMNS ? tile.first_column : tile.first_row; }
    T operator()(Index point, Index feature) const {
        return load(origin + (Offset(min(point, last)) * pitch + Offset(feature) * step));
    }

    // N features from `first` on, a multiple of N. Any past the last of the `features` are garbage.
    template <int N> __forceinline__ Vector<T, N> several(Index point, Index first, Index features) const {
        if constexpr (ALIGNED)
            return Vector<T, N>::load(origin + (Offset(min(point, last)) * pitch + Offset(min(first, features - N))));
        else return Vector<T, N>::of([&](int j) { return (*this)(point, min(first + j, features - 1)); });
    }
};

// SLAB features of one operand's points in a tile. The slabs lie in the pool from byte SLABS_AT on.
template <int K> struct Slab {
    using T = typename Points<K>::T;
    static constexpr int POINTS = Points<K>::PER_TILE;

    // Padding spreads a point's features over the banks.
    alignas(16) T values[SLAB][POINTS + 16 / sizeof(T)];

    static constexpr u32 start() {
        if constexpr (K == 0) return SLABS_AT;
        else return Slab<K - 1>::start() + sizeof(Slab<K - 1>);
    }
    static __forceinline__ Slab& shared() { return *shared_at<Slab>(start()); }

    // The whole block calls this. Features past the end are garbage. `FOR_SINK` puts the columns that a thread
    // hands to the sink side by side.
    template <bool FOR_SINK> static __forceinline__ void stage(const Pairs& p, const Tile& tile, Index first_feature) {
        constexpr int LANES = ALIGNED && sizeof(T) <= 8 && POINTS * SLAB >= THREADS * 4 ? (sizeof(T) == 8 ? 2 : 4) : 1;
        constexpr int ACROSS = SLAB / LANES, COUNT = POINTS * ACROSS / THREADS;
        constexpr bool MOVES = FOR_SINK && Points<K>::OF_COLUMNS && Sink::DEALT;
        const Points<K> points(p, tile.batch);
        const u32 feature = threadIdx.x % ACROSS * LANES;
        const auto point = [](int i) { return i * (THREADS / ACROSS) + threadIdx.x / ACROSS; };
        Vector<T, LANES> loaded[COUNT];
        UNROLLED(i, COUNT)
            loaded[i] =
                points.template several<LANES>(points.first(tile) + point(i), first_feature + feature, p.features);
        UNROLLED(i, COUNT)
            UNROLLED(j, LANES)
                shared().values[feature + j][MOVES ? point(i) % 32 * COLUMNS + point(i) / 32 : point(i)] = loaded[i][j];
    }
};

// The whole block calls this, and may then read the slabs.
template <bool FOR_SINK>
__forceinline__ void stage(const Pairs& p, const Tile& tile, Index first_feature, bool columns_too = true) {
    for_each<Operands::SIZE>([&](auto k) {
        if (columns_too || !Points<k.VALUE>::OF_COLUMNS)
            Slab<k.VALUE>::template stage<FOR_SINK>(p, tile, first_feature);
    });
    __syncthreads();
}

// Gives the program one feature of one pair. The compiler joins a thread's reads into vectors.
struct StagedPair {
    static constexpr bool live = true;
    u32 row, column, feature;

    template <int K> auto operand() const {
        return Slab<K>::shared().values[feature][Points<K>::OF_COLUMNS ? column : row];
    }
};

// Adds the first `features` of the slabs to `runs`, which are for the pairs of `row(r)` and `column(c)`.
template <int UNROLL, int R, int C, class Row, class Column>
__forceinline__ void run_slab(const Pairs& p, Reducer::Run (&runs)[R][C], u32 features, Faults& faults, Row row,
                              Column column) {
#pragma unroll(UNROLL)
    for (u32 feature = 0; feature < features; ++feature) {
        UNROLLED(r, R) UNROLLED(c, C) {
            const auto next = p.body.compute(StagedPair{row(r), column(c), feature}, 0, faults).first;
            if (!next.skip) Reducer::push(runs[r][c], next);
        }
    }
}

// Folds one pair's features, which `pair(feature)` reads, the careful way.
template <class Pair>
__forceinline__ Reducer::State fold_carefully(const Pairs& p, Index features, Faults& faults, Pair pair) {
    auto state = Reducer::identity();
#pragma unroll 1
    for (Index feature = 0; feature < features; ++feature) {
        if (const auto next = p.body.compute(pair(feature), 0, faults).first; !next.skip) Reducer::add(state, next);
    }
    return state;
}
