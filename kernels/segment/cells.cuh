// A segment's tallies in global memory, all zero at first. Any thread of the grid may add to a cell, with atomics.
// A cell takes CELL_BYTES.
#pragma once
#include "segment/tallies.cuh"

constexpr int FOLDS = Folds::COUNT;
template <int K> using TallyOf = Tally<Folds::Nth<K>>;

// Among the first N folds: a bit for each that adds, a bit for each that is scaled, and how many are scaled.
template <int N> constexpr u64 ADDING = ADDING<N - 1> | u64(TallyOf<N - 1>::ADDS) << (N - 1);
template <int N> constexpr u64 SCALING = SCALING<N - 1> | u64(TallyOf<N - 1>::SCALED) << (N - 1);
template <int N> constexpr int SCALES = SCALES<N - 1> + TallyOf<N - 1>::SCALED;
template <> constexpr u64 ADDING<0> = 0;
template <> constexpr u64 SCALING<0> = 0;
template <> constexpr int SCALES<0> = 0;
constexpr int SCALED = SCALES<FOLDS>;

// Exponents are at the start, where one load gets several. Words are at the end, in as few sectors as can be.
struct alignas(CELL_BYTES % 16 == 0 ? 16 : 8) Cell {
    u32 parts[CELL_BYTES / 4];
    static_assert(8 * (SCALED + FOLDS) <= CELL_BYTES);

    u32& exponent(int scale) { return parts[scale]; }
    i32& high(int scale) { return reinterpret_cast<i32&>(parts[SCALED + scale]); }
    u64& word(int fold) { return reinterpret_cast<u64*>(this + 1)[fold - FOLDS]; }

    __forceinline__ void read_exponents(u32* exponents) const {
        constexpr int WIDTH = SCALED <= 2 ? 2 : 4;
        Vector<u32, WIDTH> vector;
        UNROLLED(scale, SCALED) {
            if (scale % WIDTH == 0) vector = vector.load(parts + scale);
            exponents[scale] = vector[scale % WIDTH];
        }
    }

    // The first half of adding a word, which does not wait. `fold` may differ between lanes.
    __forceinline__ u64 start_adding(int fold, u64 added) {
        if (added == 0) return 0;
        if (ADDING<FOLDS> == 0 || (ADDING<FOLDS> + 1 != 1ull << FOLDS && !(ADDING<FOLDS> >> fold & 1))) return raise(&word(fold), added), 0;
        return atomicAdd(&word(fold), added);
    }

    __forceinline__ void finish_adding(int fold, u64 added, u64 before, i32 carry = 0) {
        if (SCALED == 0 || !(SCALED == FOLDS || SCALING<FOLDS> >> fold & 1)) return;
        carry += overflow<i64>(before, added);
        if (carry != 0) atomicAdd(&high(SCALED == FOLDS ? fold : __popcll(SCALING<FOLDS> << 1 << (63 - fold))), carry);
    }

    __forceinline__ Folds::States total(int bits) {
        Folds::States states;
        for_each<FOLDS>([&](auto k) {
            constexpr int K = k.VALUE;
            if constexpr (!TallyOf<K>::SCALED) get<K>(states) = TallyOf<K>::decode(word(K));
            else get<K>(states) = TallyOf<K>::decode(word(K), high(SCALES<K>), exponent(SCALES<K>), bits);
        });
        return states;
    }
};
