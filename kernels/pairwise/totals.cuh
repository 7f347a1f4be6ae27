// A tile of distances in the making, at the start of the pool. They are kept in the terms' own type, which a
// distance's accuracy allows. The whole block calls each function.
#pragma once
#include "pairwise/tile.cuh"

static_assert(is_same<Reducer::Run, Term> && COLUMNS * sizeof(Term) == 16 && TILE_ROWS % 16 == 0);

// Gives the program one feature of one pair, from global memory.
struct StoredPair {
    static constexpr bool live = true;
    const Pairs& p;
    Index batch, row, column, feature;

    template <int K> auto operand() const { return Points<K>(p, batch)(Points<K>::OF_COLUMNS ? column : row, feature); }
};

struct Totals {
    static constexpr int BYTES = TILE_ROWS * TILE_COLUMNS * sizeof(Term);
    using Group = Vector<Term, COLUMNS>;

    // Groups of eight columns change places from row to row, which spreads a tensor core's results over the banks.
    static __forceinline__ Term& at(u32 row, u32 column) {
        return shared_at<Term>(0)[row * TILE_COLUMNS + (column ^ row % 4 * 8)];
    }

    // Works the totals out term by term, a sixteenth of the rows and two groups of columns to a thread. With `MARKED`, it
    // leaves alone those that are not negative.
    template <bool MARKED> static __forceinline__ void compute(const Pairs& p, const Tile& tile, Faults& faults) {
        constexpr int R = TILE_ROWS / 16, C = 2 * COLUMNS;
        const u32 top = row_group() * 2 * R;
        const auto row = [&](int r) { return top + threadIdx.x / 16 % 2 * R + r; };
        const auto column = [](int c) { return (threadIdx.x % 16 + c / COLUMNS * 16) * COLUMNS + c % COLUMNS; };
        u64 wanted = MARKED ? 0 : ~0ull;
        if constexpr (MARKED) UNROLLED(r, R) UNROLLED(c, C) wanted |= u64(at(row(r), column(c)) < 0) << (r * C + c);
#pragma unroll 1
        for (Index start = 0; start < p.features; start += RUN) {
            Term runs[R][C];
            UNROLLED(r, R) UNROLLED(c, C) runs[r][c] = Reducer::start();
#pragma unroll 1
            for (Index first = start; first < min(start + RUN, p.features); first += SLAB) {
                __syncthreads();
                stage<false>(p, tile, first);
                if (tile.has(top)) run_slab<UNROLL>(p, runs, min(p.features - first, Index(SLAB)), faults, row, column);
            }
            UNROLLED(r, R) UNROLLED(half, 2) {
                Term* const place = &at(row(r), column(half * COLUMNS));
                Group old = {};
                if (MARKED || start > 0) old = Group::load(place);
                Group::of([&](int j) {
                    const int c = half * COLUMNS + j;
                    return !(wanted >> (r * C + c) & 1) ? old[j] : start > 0 ? join(old[j], runs[r][c]) : runs[r][c];
                }).store(place);
            }
        }
        __syncthreads();
    }

    // Hands the totals to the sink. The pool is free afterwards.
    static __forceinline__ void drain(const Pairs& p, const Tile& tile, Sink& sink, Faults& faults) {
        constexpr int SHARE = TILE_ROWS / WARPS;
        const u32 first = threadIdx.x / 32;
        const auto read = [](u32 row) {
            if constexpr (Sink::DEALT) return Group::of([&](int c) { return at(row, Sink::column(c)); });
            else return Group::load(&at(row, Sink::column(0)));
        };
        u32 unsound = 0;
#pragma unroll 1
        for (u32 start = 0; start < SHARE; start += ROWS) {
            Term runs[ROWS][COLUMNS];
            UNROLLED(r, ROWS) {
                const Group totals = read(first + (start + r) * WARPS);
                UNROLLED(c, COLUMNS) runs[r][c] = totals[c];
            }
            if (sink.take_sound(p, tile, first + start * WARPS, WARPS, faults, runs)) continue;
#pragma unroll 1
            for (u32 i = start; i < start + ROWS && tile.has(first + i * WARPS); ++i) {
                const Group totals = read(first + i * WARPS);
                bool sound = true;
                UNROLLED(c, COLUMNS) sound &= Reducer::is_sound(totals[c]);
                if (sound)
                    sink.take(p, tile, first + i * WARPS, faults,
                              [&](int c) { return Reducer::finish_run(totals[c]); });
                else unsound |= 1 << i;
            }
        }
        if (!__syncthreads_or(unsound)) return;
        const bool trusted = PLAIN && is_tame(p, tile);
        for (; unsound != 0; unsound &= unsound - 1) {
            const u32 row = first + (__ffs(unsound) - 1) * WARPS;
            const Group totals = read(row);
            sink.take<true>(p, tile, row, faults, [&](int c) {
                if (Reducer::is_sound(totals[c])) return Reducer::finish_run(totals[c]);
                // Zero, infinity and NaN are their own roots.
                if (trusted) return decltype(Reducer::finish_run(0))(totals[c]);
                return Reducer::finish(fold_carefully(p, p.features, faults, [&](Index feature) {
                    return StoredPair{p, tile.batch, tile.first_row + row, tile.first_column + Sink::column(c),
                                      feature};
                }));
            });
        }
        __syncthreads();
    }

  private:
    template <class R = Reducer> static Term join(Term a, Term b) {
        if constexpr (is_same<R, Extremum<true, Term>>) return R::merge(a, b);
        else return a + b;
    }

    // Whether no sum of squared differences of the tile's points can be out of a run's range, other than a true 0,
    // infinity or NaN. That keeps duplicates and missing values off the careful way.
    static __forceinline__ bool is_tame(const Pairs& p, const Tile& tile) {
        constexpr Term LEAST = sizeof(Term) == 4 ? 0x1p-26 : 0x1p-390, MOST = sizeof(Term) == 4 ? 0x1p41 : 0x1p440;
        bool tame = true;
        for_each<Operands::SIZE>([&](auto k) {
            const Points<k.VALUE> points(p, tile.batch);
#pragma unroll 1
            for (Index feature = threadIdx.x % 32; feature < p.features; feature += 32) {
                UNROLLED(i, points.PER_TILE / WARPS) {
                    const Term x = fabs(cast<Term>(points(points.first(tile) + i * WARPS + threadIdx.x / 32, feature)));
                    tame &= (x == 0) | ((x >= LEAST) & (x <= MOST)) | !isfinite(x);
                }
            }
        });
        return __syncthreads_and(tame);
    }
};
