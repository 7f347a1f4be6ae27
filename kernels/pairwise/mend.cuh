// Works out a scattered few of a tile's sums of squared differences, term by term. The whole block takes part: each
// thread sums up to SHARE pairs, and puts the results back among the totals.
#pragma once
#include "pairwise/fragments.cuh"
#include "pairwise/totals.cuh"

// Lies in the pool, after the totals.
struct Mender {
    // With more pairs than this, it is quicker to work out the whole tile.
    static constexpr int SHARE = TILE_COLUMNS / 8, CAPACITY = SHARE * THREADS;

    // Line i has one step of row i and then of column i: all 32 banks.
    alignas(16) Term lines[TILE_ROWS][2][STEP];
    u16 pairs[CAPACITY];
    u32 count;

    static __forceinline__ Mender& shared() { return *shared_at<Mender>(Totals::BYTES); }

    // The whole block calls this once it has listed `count` pairs. Their order does not change their totals.
    __forceinline__ void run(const Params& p, const Tile& tile, u32 count) {
        f64 sums[SHARE] = {};
#pragma unroll 1
        for (Index first = 0; first < p.features; first += STEP) {
            Term rows[Side<0>::POINTS * STEP / THREADS], columns[Side<1>::POINTS * STEP / THREADS];
            fetch<0>(p, tile, first, rows), fetch<1>(p, tile, first, columns);
            __syncthreads();
            put<0>(rows), put<1>(columns);
            __syncthreads();
            UNROLLED(i, SHARE) {
                if (i * THREADS + threadIdx.x >= count) break;
                sums[i] += step(pairs[i * THREADS + threadIdx.x]);
            }
        }
        UNROLLED(i, SHARE) {
            if (i * THREADS + threadIdx.x >= count) break;
            const u32 pair = pairs[i * THREADS + threadIdx.x];
            Totals::at(pair / TILE_COLUMNS, pair % TILE_COLUMNS) = sums[i];
        }
        __syncthreads();
    }

  private:
    static u32 point(int i) { return i * (THREADS / STEP) + threadIdx.x / STEP; }

    template <int SIDE, int N>
    static __forceinline__ void fetch(const Params& p, const Tile& tile, Index first, Term (&values)[N]) {
        const typename Side<SIDE>::Source points(p, tile.batch);
        const Index feature = first + threadIdx.x % STEP;
        UNROLLED(i, N)
            values[i] = feature < p.features ? cast<Term>(points(points.first(tile) + point(i), feature)) : 0;
    }

    template <int SIDE, int N> __forceinline__ void put(const Term (&values)[N]) {
        UNROLLED(i, N) lines[point(i)][SIDE][threadIdx.x % STEP] = values[i];
    }

    // Each of eight neighbouring threads reads the sides and their quarters in an order of its own, so that they never
    // meet in a bank. All those orders give the same sum.
    __forceinline__ Term step(u32 pair) const {
        const u32 side = threadIdx.x / 4 % 2, row = pair / TILE_COLUMNS, column = pair % TILE_COLUMNS;
        Term sums[4] = {};
        UNROLLED(i, 4) {
            const u32 quarter = (i ^ threadIdx.x % 4) * QUARTER;
            const auto u = Vector<Term, QUARTER>::load(&lines[side ? column : row][side][quarter]);
            const auto v = Vector<Term, QUARTER>::load(&lines[side ? row : column][1 - side][quarter]);
            UNROLLED(j, QUARTER) sums[i] = fma(u[j] - v[j], u[j] - v[j], sums[i]);
        }
        return (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
};
