// A block's table in shared memory, which keeps most atomics away from global memory.
//
// With DIRECT, every segment has a slot, or several that a warp's lanes spread over. Otherwise the table is a cache:
// a slot belongs to the first segment that asks for it, and others go straight to their cells. Who wins depends on
// timing, but the words that are added do not. There are SLOTS slots.
//
// With STAGED, words on their way to cells pass through shared memory, so that a warp adds them together.
#pragma once
#include "collective.cuh"
#include "segment/cells.cuh"

// The merged values of neighbours that have one key.
struct KeyedRun {
    Folds::States states;
    Index segment;
};

template <class Reducer> struct Column {
    typename Tally<Reducer>::Slot slots[SLOTS];
};
template <class> struct Columns;
template <class... R> struct Columns<Reducers<R...>> : Tuple<Column<R>...> {};

struct Table {
    struct Shared {
        Columns<Folds> columns;
        // The words that each thread has for a cell, and which cell.
        u64 outgoing[STAGED ? THREADS * FOLDS : 1];
        Index targets[STAGED ? THREADS : 1];
        // One more than the segment that has each slot.
        Index owners[DIRECT ? 1 : SLOTS];
        // A copy of the cells' exponents, by segment.
        u16 exponents[DIRECT && SCALED > 0 ? SCALED : 1][DIRECT && SCALED > 0 ? SLOTS : 1];
    };

    Shared& shared;
    Cell* cells;
    Index segments;
    // Log2 of the slots that each segment has.
    u32 spread;
    int bits;
    bool measuring;

    // The whole block calls this first.
    __forceinline__ void open() const {
#pragma unroll 1
        for (u32 slot = threadIdx.x; slot < (DIRECT ? segments << spread : SLOTS); slot += THREADS) {
            for_each<FOLDS>([&](auto k) { slots<k.VALUE>()[slot] = {}; });
            if constexpr (!DIRECT) shared.owners[slot] = 0;
            else if (!measuring && slot < segments) UNROLLED(scale, SCALED) shared.exponents[scale][slot] = cells[slot].exponent(scale);
        }
        __syncthreads();
    }

    // Measures or adds a run, if it is `wanted`. With STAGED, the whole warp calls this.
    __forceinline__ void deposit(const KeyedRun& run, bool wanted) const {
        if (!STAGED && !wanted) return;
        const u32 slot = DIRECT ? (run.segment << spread) + (threadIdx.x & ((1 << spread) - 1)) : run.segment % SLOTS;
        const bool held = wanted && (DIRECT || claim(slot, run.segment));
        u32 exponents[SCALED + 1] = {};
        if constexpr (DIRECT) {
            if (!measuring) UNROLLED(scale, SCALED) exponents[scale] = shared.exponents[scale][run.segment];
        } else if (wanted && !(measuring && held)) {
            cells[run.segment].read_exponents(exponents);
        }
        if (measuring) {
            if (wanted) measure(run, slot, held, exponents);
            return;
        }

        u64 words[FOLDS];
        for_each<FOLDS>([&](auto k) {
            constexpr int K = k.VALUE;
            if constexpr (!TallyOf<K>::SCALED) words[K] = TallyOf<K>::encode(get<K>(run.states));
            else words[K] = TallyOf<K>::encode(get<K>(run.states), exponents[SCALES<K>], bits);
        });
        if (held) for_each<FOLDS>([&](auto k) { slots<k.VALUE>()[slot].add(words[k.VALUE]); });
        if constexpr (STAGED) add_together(wanted && !held ? run.segment : segments, words);
        else if (!held) add_to_cells([&](int) { return run.segment; }, [](int n) { return n; }, [&](int n) { return words[n]; });
    }

    // The whole block calls this last. It moves the slots to their cells.
    __forceinline__ void close() const {
        __syncthreads();
        const u32 copies = DIRECT ? 1 << spread : 1;
#pragma unroll 1
        for (u32 entry = threadIdx.x; entry < (DIRECT ? segments : SLOTS); entry += THREADS) {
            if (!DIRECT && shared.owners[entry] == 0) continue;
            Cell& cell = cells[DIRECT ? entry : shared.owners[entry] - 1];
            for_each<FOLDS>([&](auto k) {
                constexpr int K = k.VALUE;
                // Each lane starts at another copy, and so in another bank.
                const auto copy = [&](u32 n) { return slots<K>()[entry * copies + ((entry + n) & (copies - 1))]; };
                auto total = copy(0);
                if (!measuring) {
#pragma unroll(RUNS ? 1 : 8)
                    for (u32 n = 1; n < copies; ++n) total.merge(copy(n));
                    const u64 before = cell.start_adding(K, total.word());
                    if constexpr (TallyOf<K>::SCALED) cell.finish_adding(K, total.word(), before, total.high);
                } else if constexpr (TallyOf<K>::SCALED) {
#pragma unroll 1
                    for (u32 n = 1; n < copies; ++n) total.low = max(total.low, copy(n).low);
                    raise(&cell.exponent(SCALES<K>), total.low);
                }
            });
        }
    }

  private:
    template <int K> __forceinline__ typename TallyOf<K>::Slot* slots() const { return get<K>(shared.columns).slots; }

    __forceinline__ bool claim(u32 slot, Index segment) const {
        Index owner = *static_cast<volatile Index*>(&shared.owners[slot]);
        if (owner == 0) owner = atomicCAS(&shared.owners[slot], 0, segment + 1);
        return owner == 0 || owner == segment + 1;
    }

    // `known` are exponents that the cell has had.
    __forceinline__ void measure(const KeyedRun& run, u32 slot, bool held, const u32* known) const {
        for_each<FOLDS>([&](auto k) {
            constexpr int K = k.VALUE;
            if constexpr (TallyOf<K>::SCALED) {
                u32* const greatest = &cells[run.segment].exponent(SCALES<K>);
                const u32 exponent = TallyOf<K>::exponent_of(get<K>(run.states));
                if (exponent == TallyOf<K>::NOT_FINITE) {
                    const u32 marks = TallyOf<K>::marks_of(get<K>(run.states));
                    if (marks & ~__ldcg(greatest)) atomicOr(greatest, marks);
                } else if (held) {
                    atomicMax(&slots<K>()[slot].low, exponent);
                } else if (exponent > known[SCALES<K>]) {
                    atomicMax(greatest, exponent);
                }
            }
        });
    }

    // Adds FOLDS words, all in flight at once. A word of zero touches no memory.
    template <class Segment, class Fold, class Word> __forceinline__ void add_to_cells(Segment segment, Fold fold, Word word) const {
        u64 before[FOLDS];
        UNROLLED(n, FOLDS) before[n] = cells[segment(n)].start_adding(fold(n), word(n));
        UNROLLED(n, FOLDS) cells[segment(n)].finish_adding(fold(n), word(n), before[n]);
    }

    // Atomics cost by the sector, so neighbouring lanes take the words of one cell. The whole warp calls this.
    __forceinline__ void add_together(Index segment, const u64* words) const {
        if (!__any_sync(WHOLE_WARP, segment != segments)) return;
        shared.targets[threadIdx.x] = segment;
        UNROLLED(fold, FOLDS) shared.outgoing[threadIdx.x * FOLDS + fold] = segment != segments ? words[fold] : 0;
        __syncwarp();
        const auto item = [](int n) { return threadIdx.x / 32 * 32 * FOLDS + 32 * n + threadIdx.x % 32; };
        add_to_cells([&](int n) { return shared.targets[item(n) / FOLDS]; }, [&](int n) { return item(n) % FOLDS; },
                     [&](int n) { return shared.outgoing[item(n)]; });
        __syncwarp();
    }
};
