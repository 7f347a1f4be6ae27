// Folds each value into the segment that its key names.
//
// Neighbours with one key are merged within the thread and then the warp, in a fixed order. What is left goes to
// the segment's cell by integer atomics, whose order does not matter. For floats, a first pass finds each cell's
// scale and a second adds in fixed point. The last pass runs the epilogue.
#pragma once
#include "collective.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index size, segments;
    // Bits in a limb; the rest of its word has room for every carry.
    Index limb_bits;
};

// All zero at first.
template <class Reducer> struct Cell {
    static constexpr bool IS_MAX = is_same<Reducer, Extremum<true, i64>>;
    // Makes unsigned order match signed order, and zero the identity.
    static constexpr u64 BIAS = IS_MAX ? 1ull << 63 : 0;
    u64 word;

    void measure(u64) {}
    void add(u64 value, int) { IS_MAX ? atomicMax(&word, value ^ BIAS) : atomicAdd(&word, value); }
    typename Reducer::State total(int) const { return word ^ BIAS; }
};

// Each cell has its own scale, so a faint segment beside a bright one keeps its digits.
template <> struct Cell<Sum<f64>> {
    static constexpr int LIMBS = 3;
    static constexpr u32 POSITIVE_INFINITY = 1, NEGATIVE_INFINITY = 2, NOT_A_NUMBER = 3;
    // Most significant first, in two's complement.
    u64 limbs[LIMBS];
    // The greatest biased exponent of what is added.
    u32 exponent, infinities;

    void measure(f64 value) {
        const u32 biased = __double2hiint(value) >> 20 & 0x7ff;
        if (biased == 0x7ff) atomicOr(&infinities, is_nan(value) ? NOT_A_NUMBER : value > 0 ? POSITIVE_INFINITY : NEGATIVE_INFINITY);
        else if (biased > __ldcg(&exponent)) atomicMax(&exponent, biased);
    }

    void add(f64 value, int bits) {
        if (!isfinite(value)) return;
        f64 rest = scalbn(value, scale(bits));
        UNROLLED(i, LIMBS) {
            const f64 digit = rint(rest);
            if (digit != 0) atomicAdd(&limbs[i], u64(i64(digit)));
            rest = (rest - digit) * f64(1ull << bits);
        }
    }

    f64 total(int bits) const {
        if (infinities == NOT_A_NUMBER) return highest<f64>() - highest<f64>();
        if (infinities != 0) return infinities == POSITIVE_INFINITY ? highest<f64>() : lowest<f64>();
        // Carrying first lets limbs cancel exactly.
        f64 sum = 0;
        i64 carry = 0;
        UNROLLED(i, LIMBS - 1) {
            const i64 limb = limbs[LIMBS - 1 - i] + carry;
            carry = (limb + (1ll << (bits - 1))) >> bits;
            sum = (sum + f64(limb - carry * (1ll << bits))) / f64(1ull << bits);
        }
        return scalbn(sum + f64(i64(limbs[0]) + carry), -scale(bits));
    }

    int scale(int bits) const { return bits + 1022 - int(exponent); }
};

template <class> struct CellsOf;
template <class... R> struct CellsOf<Reducers<R...>> { using Type = Tuple<Cell<R>...>; };
using Cells = CellsOf<Folds>::Type;
static_assert(sizeof(Cells) == CELL_BYTES);

KERNEL(Params) {
    constexpr int LANES = Pack<Body>::LANES;
    using States = Folds::States;
    p.context.begin();
    Cells* const cells = static_cast<Cells*>(p.context.scratch);
    const Index thread = Index(blockIdx.x) * THREADS + threadIdx.x, threads = Index(gridDim.x) * THREADS;
    const u32 lane = threadIdx.x % 32, passes_left = p.context.passes - 1 - p.context.pass;
    Faults faults;

    if (passes_left == 0) {
        for (Index segment = thread; segment < p.segments; segment += threads) {
            States states;
            for_each<Folds::COUNT>([&](auto k) { get<k.VALUE>(states) = get<k.VALUE>(cells[segment]).total(p.limb_bits); });
            finish_one(p.epilogue, segment, Folds::finish(states), faults);
        }
        return faults.report(p.context);
    }

    const auto flush = [&](Index segment, const States& states) {
        if (segment == p.segments) return;
        for_each<Folds::COUNT>([&](auto k) {
            auto& cell = get<k.VALUE>(cells[segment]);
            if (passes_left == 1) cell.add(get<k.VALUE>(states), p.limb_bits);
            else cell.measure(get<k.VALUE>(states));
        });
    };
#pragma unroll 1
    for (Index warp_first = (thread - lane) * LANES; warp_first < p.size; warp_first += threads * LANES) {
        Pack<Body> pack;
        pack.fetch(p.body, p.body.row(0), warp_first + lane * LANES, p.size);
        pack.settle();
        Index current = p.segments;
        States states = Folds::identity();
        UNROLLED(j, LANES) {
            const auto items = pack.compute(p.body, j, 0, faults);
            const Index segment = j < pack.live ? min(u64(get<0>(items).key), u64(p.segments)) : p.segments;
            if (segment != current) {
                flush(current, states);
                current = segment, states = Folds::identity();
            }
            for_each<Folds::COUNT>([&](auto k) { Folds::Nth<k.VALUE>::add(get<k.VALUE>(states), get<k.VALUE>(items)); });
        }

        // The first lane of each stretch of one segment collects the rest.
        const bool leads = __shfl_up_sync(WHOLE_WARP, current, 1) != current || lane == 0;
        const u32 later_leaders = __ballot_sync(WHOLE_WARP, leads) >> 1 >> lane;
        const u32 followers = later_leaders != 0 ? __ffs(later_leaders) - 1 : 31 - lane;
        for (u32 distance = 1; __any_sync(WHOLE_WARP, distance <= followers); distance *= 2) {
            const States later = shuffle_down(states, distance);
            if (distance <= followers) states = Folds::merge(states, later);
        }
        if (leads) flush(current, states);
    }
    faults.report(p.context);
}
