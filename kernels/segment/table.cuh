// A block's table in shared memory, which keeps most atomics away from global memory.
//
// With DIRECT, every segment has a slot, or several that a warp's lanes spread over. Otherwise the table is a cache:
// a slot belongs to the first segment that asks for it, and others go straight to their cells. Who wins depends on
// timing, but the words that are added do not.
#pragma once
#include "segment/cells.cuh"

// The merged values of neighbours that have one key.
struct Run {
    Folds::States states;
    Index segment;
};

template <class> struct Table;
template <class... R> struct Table<Reducers<R...>> {
    using Cells = Tuple<Cell<R>...>;
    static constexpr int SCALED = (is_scaled<R> + ...);

    template <class Reducer> struct Column {
        typename Cell<Reducer>::Slot slots[SLOTS];
    };
    struct Shared {
        Tuple<Column<R>...> columns;
        // A copy of the cells' exponents, by segment.
        u16 exponents[DIRECT && SCALED > 0 ? SCALED * SLOTS : 1];
        // One more than the segment that has each slot.
        Index owners[DIRECT ? 1 : SLOTS];
    };

    Shared& shared;
    Cells* cells;
    Index segments;
    // Log2 of the slots that each segment has.
    u32 spread;
    int bits;
    bool measuring;

    // The whole block calls this first.
    __forceinline__ void open() const {
#pragma unroll 1
        for (u32 slot = threadIdx.x; slot < (DIRECT ? segments << spread : SLOTS); slot += THREADS) {
            if constexpr (!DIRECT) shared.owners[slot] = 0;
            for_each<Folds::COUNT>([&](auto k) {
                constexpr int K = k.VALUE;
                get<K>(shared.columns).slots[slot] = {};
                if constexpr (DIRECT && scales<K>) {
                    if (!measuring && slot < segments) exponents<K>()[slot] = get<K>(cells[slot]).exponent;
                }
            });
        }
        __syncthreads();
    }

    __forceinline__ void deposit(const Run& run) const {
        const u32 slot = DIRECT ? (run.segment << spread) + (threadIdx.x & ((1 << spread) - 1)) : run.segment % SLOTS;
        const bool held = DIRECT || claim(slot, run.segment);
        if (measuring) return measure(run, slot, held);
        u64 words[Folds::COUNT];
        for_each<Folds::COUNT>([&](auto k) {
            constexpr int K = k.VALUE;
            const auto& cell = get<K>(cells[run.segment]);
            if constexpr (!scales<K>) words[K] = cell.encode(get<K>(run.states));
            else words[K] = cell.encode(get<K>(run.states), DIRECT ? exponents<K>()[run.segment] : cell.exponent, bits);
        });
        if (held) for_each<Folds::COUNT>([&](auto k) { get<k.VALUE>(shared.columns).slots[slot].add(words[k.VALUE]); });
        else for_each<Folds::COUNT>([&](auto k) { get<k.VALUE>(cells[run.segment]).add(words[k.VALUE]); });
    }

    // The whole block calls this last. It moves the slots to their cells.
    __forceinline__ void close() const {
        __syncthreads();
        const u32 copies = DIRECT ? 1 << spread : 1;
#pragma unroll 1
        for (u32 entry = threadIdx.x; entry < (DIRECT ? segments : SLOTS); entry += THREADS) {
            if (!DIRECT && shared.owners[entry] == 0) continue;
            Cells& target = cells[DIRECT ? entry : shared.owners[entry] - 1];
            for_each<Folds::COUNT>([&](auto k) {
                constexpr int K = k.VALUE;
                // Each lane starts at another copy, and so in another bank.
                const auto copy = [&](u32 n) { return get<K>(shared.columns).slots[entry * copies + ((entry + n) & (copies - 1))]; };
                auto total = copy(0);
                if (!measuring) {
#pragma unroll 1
                    for (u32 n = 1; n < copies; ++n) total.merge(copy(n));
                    get<K>(target).absorb(total);
                } else if constexpr (scales<K>) {
#pragma unroll 1
                    for (u32 n = 1; n < copies; ++n) total.low = max(total.low, copy(n).low);
                    get<K>(target).measure(total.low);
                }
            });
        }
    }

    __forceinline__ Folds::States total(Index segment) const {
        Folds::States states;
        for_each<Folds::COUNT>([&](auto k) {
            constexpr int K = k.VALUE;
            if constexpr (scales<K>) get<K>(states) = get<K>(cells[segment]).total(bits);
            else get<K>(states) = get<K>(cells[segment]).total();
        });
        return states;
    }

  private:
    template <int K> static constexpr bool scales = is_scaled<Folds::Nth<K>>;

    template <int K> __forceinline__ u16* exponents() const {
        int earlier = 0;
        for_each<K>([&](auto k) { earlier += scales<k.VALUE>; });
        return shared.exponents + earlier * SLOTS;
    }

    __forceinline__ bool claim(u32 slot, Index segment) const {
        Index owner = *static_cast<volatile Index*>(&shared.owners[slot]);
        if (owner == 0) owner = atomicCAS(&shared.owners[slot], 0, segment + 1);
        return owner == 0 || owner == segment + 1;
    }

    __forceinline__ void measure(const Run& run, u32 slot, bool held) const {
        for_each<Folds::COUNT>([&](auto k) {
            constexpr int K = k.VALUE;
            if constexpr (scales<K>) {
                auto& cell = get<K>(cells[run.segment]);
                const u32 exponent = cell.exponent_of(get<K>(run.states));
                if (exponent == cell.NOT_FINITE) cell.spoil(get<K>(run.states));
                else if (held) get<K>(shared.columns).slots[slot].measure(exponent);
                else cell.measure(exponent);
            }
        });
    }
};
