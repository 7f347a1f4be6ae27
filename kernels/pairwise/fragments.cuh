// Points as the tensor cores take them: less a common centre, and for f32 scaled and split into two f16 halves.
//
// A unit is one step of features for 16 points, as two vectors for each lane of a warp. Lane 4g + t holds the t-th
// quarter of the step for points g and g + 8. A side's fragments are [batch][tile][step][unit][2][32] vectors.
#pragma once
#include "collective.cuh"
#include "pairwise/tile.cuh"

constexpr bool SINGLE = is_same<Term, f32>;

// Whether four warps multiply together, with the columns straight from shared memory. Only Hopper can.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool WARPGROUPS = SINGLE;
#else
constexpr bool WARPGROUPS = false;
#endif

constexpr int STEP = 64 / sizeof(Term), QUARTER = STEP / 4, UNIT_VECTORS = 64;

// A centred point's squared length, or NaN if products cannot be trusted with it; and what undoes its scaling.
template <class T> struct Magnitude;
template <> struct alignas(8) Magnitude<f32> {
    f32 squared, scale;
};
template <> struct Magnitude<f64> {
    f64 squared;
    static constexpr f64 scale = 1;
};

struct Params : Pairs {
    // The batches of the rows and of the columns: 1 for points that all batches share.
    Index batches[2];
    // Where the centres, and each side's magnitudes and fragments, start in the scratch. In units of 256 bytes.
    Index centres, magnitudes[2], fragments[2];
    // Log2 of the warps that prepare one unit.
    Index team;
    // How large twice a product may be against the sum of the squared lengths.
    f64 limit;

    template <class T> T* scratch(Index start) const {
        return reinterpret_cast<T*>(static_cast<char*>(context.scratch) + u64(start) * 256);
    }
    // An even number. The features past the end are 0.
    Index steps() const { return (features + 2 * STEP - 1) / (2 * STEP) * 2; }
    Index centred_batches() const { return min(batches[0], batches[1]); }
    Term* centre(Index batch) const {
        return scratch<Term>(centres) + u64(centred_batches() > 1 ? batch : 0) * steps() * STEP;
    }
};

// The rows (0) or the columns (1).
template <int SIDE> struct Side {
    using Source = Points<Points<0>::OF_COLUMNS == SIDE ? 0 : 1>;
    static constexpr int POINTS = Source::PER_TILE, UNITS = POINTS / 16, STEP_VECTORS = UNITS * UNIT_VECTORS;

    static Index tiles(const Params& p) { return ((SIDE ? p.columns : p.rows) + POINTS - 1) / POINTS; }
    static Index number(const Params& p, const Tile& tile) {
        return (p.batches[SIDE] > 1 ? tile.batch : 0) * tiles(p) + Source::first(tile) / POINTS;
    }
    static Magnitude<Term>* magnitudes(const Params& p, Index tile) {
        return p.scratch<Magnitude<Term>>(p.magnitudes[SIDE]) + u64(tile) * POINTS;
    }
    static uint4* fragments(const Params& p, Index tile) {
        return p.scratch<uint4>(p.fragments[SIDE]) + u64(tile) * p.steps() * STEP_VECTORS;
    }

    // A warp finds one feature of a centre: the median of 32 points. Outliers do not move it, and since it is a value
    // of the data, whole numbers stay whole and their distances exact.
    static __forceinline__ void find_centre(const Params& p, Index batch, Index feature) {
        const Source points(p, batch);
        const u32 lane = threadIdx.x % 32;
        // Multiples of the golden ratio spread evenly, and keep in step with no period of the data.
        Term x = cast<Term>(
            points(__umul64hi((lane + 1) * 0x9e3779b97f4a7c15, u64(points.last) + 1), min(feature, p.features - 1)));
        x = isfinite(x) ? x : 0;
        u32 rank = 0;
        UNROLLED(other, 32) {
            const Term y = __shfl_sync(WHOLE_WARP, x, other);
            rank += (y < x) | ((y == x) & (other < lane));
        }
        if (rank == 16) p.centre(batch)[feature] = x;
    }

    // The steps that a warp reads at a time.
    static constexpr int AHEAD = 4;

    // A team of warps makes the fragments and magnitudes of 16 points. Its block has only whole teams.
    template <class T = Term> static __forceinline__ void prepare(const Params& p, Index unit) {
        const Index tile = unit / UNITS, batch = tile / tiles(p);
        const u32 steps = p.steps(), team = 1 << p.team, warp = threadIdx.x / 32, member = warp % team;
        const u32 lane = threadIdx.x % 32, point = unit % UNITS * 16 + lane / 4;
        const Index first_point = (tile - batch * tiles(p)) * POINTS + point;
        const Source points(p, batch);
        const T* const centre = p.centre(batch);
        T x[AHEAD][2][QUARTER];
        const auto read = [&](u32 step) {
            UNROLLED(i, AHEAD) {
                const Index first = (step + i) * STEP + lane % 4 * QUARTER;
                const auto middle = Vector<T, QUARTER>::load(centre + min(first, Index(steps * STEP - QUARTER)));
                UNROLLED(h, 2) {
                    const auto values = points.template several<QUARTER>(first_point + 8 * h, first, p.features);
                    UNROLLED(j, QUARTER) x[i][h][j] = first + j < p.features ? cast<T>(values[j]) - middle[j] : T(0);
                }
            }
        };

        struct Size {
            f64 squared;
            T largest;
            Size operator+(Size other) const { return {squared + other.squared, fmax(largest, other.largest)}; }
        } sizes[2] = {};
        u32 step = member * AHEAD;
#pragma unroll 1
        for (;; step += team * AHEAD) {
            read(step);
            UNROLLED(i, AHEAD) UNROLLED(h, 2) UNROLLED(j, QUARTER) {
                const T value = x[i][h][j];
                sizes[h] = {fma(f64(value), f64(value), sizes[h].squared), fmax(sizes[h].largest, fabs(value))};
            }
            if (step + team * AHEAD >= steps) break;
        }
        UNROLLED(h, 2) UNROLLED(i, 2) sizes[h] = sizes[h] + shuffle_xor(sizes[h], 1 << i);
        if (team > 1) {
            const auto part = [&](u32 of, int h) -> Size& { return shared_at<Size>(0)[of * 16 + h * 8 + lane / 4]; };
            UNROLLED(h, 2) if (lane % 4 == 0) part(warp, h) = sizes[h];
            __syncthreads();
            UNROLLED(h, 2) sizes[h] = {};
#pragma unroll 1
            for (u32 other = warp - member; other < warp - member + team; ++other)
                UNROLLED(h, 2) sizes[h] = sizes[h] + part(other, h);
        }

        T factor[2] = {1, 1};
        UNROLLED(h, 2) {
            const auto [squared, largest] = sizes[h];
            constexpr T RANGE = SINGLE ? 0x1p41 : 0x1p440;
            const bool in_range = largest > 1 / RANGE && largest < RANGE;
            Magnitude<T> magnitude = {in_range || largest == 0 ? T(squared) : T(__int_as_float(0x7fffffff))};
            if constexpr (SINGLE) {
                // A power of two that brings the largest feature to just below 2^15.
                const u32 exponent = in_range ? __float_as_uint(largest) >> 23 : 127;
                factor[h] = __uint_as_float((254 + 14 - exponent) << 23),
                magnitude.scale = __uint_as_float((exponent - 14) << 23);
            }
            if (member == 0 && lane % 4 == 0) magnitudes(p, tile)[point + 8 * h] = magnitude;
        }

        // Backwards, since the last steps are still in registers.
        uint4* const out = fragments(p, tile) + unit % UNITS * UNIT_VECTORS;
#pragma unroll 1
        for (;; read(step -= team * AHEAD)) {
            UNROLLED(i, AHEAD) UNROLLED(part, 2) {
                if (step + i < steps) encode(out + u64(step + i) * STEP_VECTORS, x[i], factor, part);
            }
            if (step < team * AHEAD) break;
        }
    }

  private:
    // The high (0) or the low halves, in the order of the registers of this side's operand. A warpgroup reads
    // its columns as 8 x 8 matrices instead, which lie as [eight points][part][eight features].
    static __forceinline__ void encode(uint4* unit, const f32 (&x)[2][4], const f32 (&factor)[2], int part) {
        const auto half = [&](int h, int j) {
            const f32 scaled = x[h][j] * factor[h];
            const f16 high = narrow<f16>(scaled);
            return u32(part == 0 ? high.bits : narrow<f16>(scaled - widen(high)).bits);
        };
        const auto word = [&](int h, int j) { return half(h, j) | half(h, j + 1) << 16; };
        const u32 lane = threadIdx.x % 32;
        if constexpr (SIDE == 0) unit[part * 32 + lane] = {word(0, 0), word(1, 0), word(0, 2), word(1, 2)};
        else if constexpr (!WARPGROUPS) unit[part * 32 + lane] = {word(0, 0), word(0, 2), word(1, 0), word(1, 2)};
        else
            UNROLLED(h, 2)
                UNROLLED(k, 2) reinterpret_cast<u32*>(unit)[(h * 4 + part * 2 + k) * 32 + lane] = word(h, 2 * k);
    }

    static __forceinline__ void encode(uint4* unit, const f64 (&x)[2][2], const f64 (&)[2], int part) {
        unit[part * 32 + threadIdx.x % 32] = bit_cast<uint4>(double2{x[0][part], x[1][part]});
    }
};
