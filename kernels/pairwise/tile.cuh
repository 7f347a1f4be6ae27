// What the pairwise kernels share. Each reduces a function of two sets of points over their features, for every pair.
//
// The body's inner axes are [rows, columns, features], and each of its operands ignores the rows or the columns.
// A block takes a span of rows for one strip of columns, a tile at a time. It hands the results to a `Sink`, a row
// to a warp and COLUMNS columns to a thread, and each warp's rows in rising order.
//
// The constants, of which each kernel uses some:
//   TILE_ROWS         the rows that a tile has room for
//   ROWS, COLUMNS     the pairs that a thread hands to the sink at a time
//   LONG_SPANS        whether a span may have several tiles
//   HEIGHT            the spans that neighbouring blocks go down before they move to the next strip
//   SLAB, SLABS_AT    the features that lie in `pool` at a time, and the byte at which they start
//   UNROLL            the features that the innermost loop spells out
//   RUN               the features that `Totals` adds in registers before it adds them to a total
//   SPLITS            whether several blocks share a tile's features
//   COLUMN_OPERANDS   a bit for each operand that has the columns' points
//   ALIGNED           whether every operand's features lie in aligned groups of four neighbours
//   PLAIN             whether the body is one metric's formula, with nothing else in its terms
//   SQUARES           whether the body gives differences, and leaves the squaring to the reducer
//   TURNS             whether the sink is that of turn.cuh
//
// With FOLDS_AGAIN the sink is that of fold.cuh. The generated source then also defines `FoldsAgain`, the reducers of
// the epilogue's outputs, and the nest `Final`.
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

// The sum of the squares of its values. Each square goes into the sum unrounded.
template <class T> struct Squares : Sum<T> {
    static void add(f64& state, Item<T> item) { state = fma(f64(item.value), f64(item.value), state); }
    static void push(T& run, Item<T> item) { run = fma(item.value, item.value, run); }
};

using Term = decltype(At<0, Body::Outputs>::value);
using Reducer = Either<SQUARES, Squares<Term>, Folds::Nth<0>>;
using Operands = decltype(Body::operands);
constexpr int WARPS = THREADS / 32, TILE_COLUMNS = 32 * COLUMNS;

// All of the block's dynamic shared memory.
extern __shared__ uint4 pool[];

template <class T> __forceinline__ T* shared_at(u32 byte) {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(pool) + byte);
}

struct Tile {
    Index batch, span, strip, first_row, end_row, first_column;

    // A block's first tile. Blocks that run together share their points if they go down HEIGHT spans at a time.
    static __forceinline__ Tile first(const Pairs& p) {
        const Index band = p.strips.divide(blockIdx.x), batch = p.spans.divide(band);
        Index span = band - batch * p.spans.value, strip = blockIdx.x - band * p.strips.value;
        if constexpr (HEIGHT > 1) {
            const u32 top = span / HEIGHT * HEIGHT, height = min(u32(p.spans.value) - top, HEIGHT);
            const u32 place = span % HEIGHT * p.strips.value + strip;
            span = top + place % height, strip = place / height;
        }
        return {batch, span, strip, span * p.span, min(span * p.span + p.span, p.rows), strip * TILE_COLUMNS};
    }

    __forceinline__ bool has(u32 row) const { return first_row + row < end_row; }

    // Moves down, and says whether there is a tile there. Without LONG_SPANS, a sink's states take no registers until
    // they are used.
    __forceinline__ bool advance() { return LONG_SPANS && (first_row += TILE_ROWS) < end_row; }
};

template <int R> __forceinline__ bool are_sound(const Reducer::Run (&runs)[R][COLUMNS]) {
    bool sound = true;
    UNROLLED(r, R) UNROLLED(c, COLUMNS) sound &= Reducer::is_sound(runs[r][c]);
    return sound;
}

// Runs the epilogue on one pair's result, and stores nothing. Columns past the end repeat the last.
template <class Result>
__forceinline__ auto outputs_of(const Pairs& p, const Tile& tile, u32 row, u32 column, Result result, Faults& faults) {
    Pack<Epilogue> pack;
    pack.fetch_whole(p.epilogue, p.epilogue.row(tile.batch * p.rows + tile.first_row + row),
                     min(tile.first_column + column, p.columns - 1));
    pack.settle();
    return pack.compute(p.epilogue, 0, Folds::Results{result}, faults);
}

#ifdef FOLDS_AGAIN
#include "pairwise/fold.cuh"
#else
#include "pairwise/store.cuh"
#include "pairwise/turn.cuh"
using Sink = Either<TURNS, TurningSink<>, StoringSink>;
#endif

// Which of a tile's groups of rows is this warp's. Where there are fewer groups than warps, blocks take turns at which
// of a multiprocessor's schedulers they leave idle. A fold's order of merging stays the same for every column.
__forceinline__ u32 row_group() {
#ifdef FOLDS_AGAIN
    return threadIdx.x / 32;
#else
    return (threadIdx.x / 32 + blockIdx.x) % WARPS;
#endif
}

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

    // A warp loads 16 features at a time, of a few points.
    static constexpr int LANES = ALIGNED && sizeof(T) <= 8 && POINTS * 16 >= THREADS * 4 ? (sizeof(T) == 8 ? 2 : 4) : 1;
    static constexpr int ACROSS = 16 / LANES, DOWN = THREADS / ACROSS, COUNT = (POINTS + DOWN - 1) / DOWN;

    // A thread's share, on its way from global memory. Features past the end are garbage.
    struct Share {
        Vector<T, LANES> loaded[COUNT][SLAB / 16];

        // `FOR_SINK` puts the columns that a thread hands to the sink side by side.
        template <bool FOR_SINK> __forceinline__ void fetch(const Pairs& p, const Tile& tile, Index first_feature) {
            constexpr bool MOVES = FOR_SINK && Points<K>::OF_COLUMNS && Sink::DEALT;
            const Points<K> points(p, tile.batch);
            UNROLLED(i, COUNT) UNROLLED(part, SLAB / 16) {
                const u32 point = MOVES ? slot(i) % COLUMNS * 32 + slot(i) / COLUMNS : slot(i);
                loaded[i][part] = points.template several<LANES>(points.first(tile) + point,
                                                                 first_feature + feature(part), p.features);
            }
        }

        __forceinline__ void put() const {
            UNROLLED(i, COUNT) {
                if (POINTS % DOWN != 0 && slot(i) >= POINTS) break;
                UNROLLED(part, SLAB / 16)
                    UNROLLED(j, LANES) shared().values[feature(part) + j][slot(i)] = loaded[i][part][j];
            }
        }

        static u32 slot(int i) { return i * DOWN + threadIdx.x / ACROSS; }
        static u32 feature(int part) { return part * 16 + threadIdx.x % ACROSS * LANES; }
    };
};

// A thread's shares of the slabs of operand K and those after it. The whole block calls each function, and may read the
// slabs after `put`.
template <int K = 0> struct Shares {
    typename Slab<K>::Share first;
    Shares<K + 1> rest;

    template <bool FOR_SINK>
    __forceinline__ void fetch(const Pairs& p, const Tile& tile, Index first_feature, bool columns_too = true) {
        if (columns_too || !Points<K>::OF_COLUMNS) first.template fetch<FOR_SINK>(p, tile, first_feature);
        rest.template fetch<FOR_SINK>(p, tile, first_feature, columns_too);
    }

    __forceinline__ void put(bool columns_too = true) const {
        if (columns_too || !Points<K>::OF_COLUMNS) first.put();
        rest.put(columns_too);
    }
};

template <> struct Shares<Operands::SIZE> {
    template <bool> void fetch(const Pairs&, const Tile&, Index, bool) {}
    void put(bool) const { __syncthreads(); }
};

// Fills the slabs, from `first_feature` on. The whole block calls this.
template <bool FOR_SINK>
__forceinline__ void stage(const Pairs& p, const Tile& tile, Index first_feature, bool columns_too = true) {
    Shares<> shares;
    shares.fetch<FOR_SINK>(p, tile, first_feature, columns_too);
    shares.put(columns_too);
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
#pragma unroll(PLAIN ? 4 : 1)
    for (Index feature = 0; feature < features; ++feature) {
        if (const auto next = p.body.compute(pair(feature), 0, faults).first; !next.skip) Reducer::add(state, next);
    }
    return state;
}
