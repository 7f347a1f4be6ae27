// Where a segment's values meet. Threads add 64-bit words with integer atomics, whose order does not matter.
//
// A `Cell` is in global memory and a `Slot` in a block's shared memory. Both are all zero at first.
//   Cell   encode(state), add(word), absorb(slot), total()
//   Slot   add(word), and merge(slot) for a slot that no other thread uses
// Shared memory adds only 32 bits in one instruction, so slots carry from word to word.
#pragma once
#include "reducers.cuh"

// Adds the low half of `word`, and returns what that leaves for the high half.
inline u32 add_low_half(u32* low, u64 word) {
    const u32 before = atomicAdd(low, u32(word));
    return (word + before) >> 32;
}

// 1 or -1 if the signed sum of `a` and `b` wraps upwards or downwards, and otherwise 0.
template <class T> i32 overflow(T a, T b) {
    const T sum = wrapping(a) + wrapping(b);
    return ((a ^ sum) & (b ^ sum)) >= 0 ? 0 : b < 0 ? -1 : 1;
}

template <class Reducer> struct Cell;

// Sums of integers, which wrap.
template <class T> struct Cell<Sum<T>> {
    // No block sees 2^32 values.
    struct Count {
        u32 count;
        // The hardware combines a warp's increments of one word.
        void add(u64 word) {
            if constexpr (RUNS) atomicAdd(&count, u32(word));
            else if (word != 0) atomicAdd(&count, 1);
        }
        void merge(Count other) { count += other.count; }
        u64 word() const { return count; }
    };
    struct Halves {
        u32 low, high;
        void add(u64 word) {
            if (const u32 rest = add_low_half(&low, word)) atomicAdd(&high, rest);
        }
        void merge(Halves other) { *this = bit_cast<Halves>(word() + other.word()); }
        u64 word() const { return bit_cast<u64>(*this); }
    };
    using Slot = Either<is_same<T, bool>, Count, Halves>;
    u64 sum;

    static u64 encode(u64 state) { return state; }
    void add(u64 word) { atomicAdd(&sum, word); }
    void absorb(Slot slot) {
        if (slot.word() != 0) add(slot.word());
    }
    u64 total() const { return sum; }
};

// The better of two values has the greater word.
template <bool MAX, class T> struct Cell<Extremum<MAX, T>> {
    static constexpr u64 SIGN = 1ull << 63;
    struct Slot {
        u64 best;
        // Few values beat the best so far, and a load costs less than an atomic.
        void add(u64 word) {
            if (word > *static_cast<volatile u64*>(&best)) atomicMax(&best, word);
        }
        void merge(Slot other) { best = max(best, other.best); }
    };
    u64 best;

    static u64 encode(T state) { return is_nan(state) ? ~0ull : rank(state) - rank(worst<MAX, T>()); }
    void add(u64 word) {
        if (word > __ldcg(&best)) atomicMax(&best, word);
    }
    void absorb(Slot slot) { add(slot.best); }
    T total() const {
        if (is_float<T> && best == ~0ull) return bit_cast<T>(~SIGN);
        const u64 ranked = best + rank(worst<MAX, T>()), rising = MAX ? ranked : ~ranked;
        return bit_cast<T>(rising ^ flips(rising < SIGN));
    }

  private:
    static u64 flips(bool negative) { return is_unsigned<T> ? 0 : is_float<T> && negative ? ~0ull : SIGN; }
    static u64 rank(T x) {
        const u64 bits = bit_cast<u64>(x), rising = bits ^ flips(bits >= SIGN);
        return MAX ? rising : ~rising;
    }
};

// Sums of floats, in fixed point: `high * 2^64 + low`, both signed. Each cell has its own scale, so a faint segment
// beside a bright one keeps its digits. All that will be added is measured first, to find that scale.
template <> struct Cell<Sum<f64>> {
    static constexpr u32 NOT_FINITE = 0x7ff, ABOVE = 0x800, BELOW = 0x1000;
    struct Slot {
        u32 low;
        i32 middle, high;
        // While measuring, `low` holds the exponent.
        void measure(u32 exponent) { atomicMax(&low, exponent); }
        void add(u64 word) {
            const i32 rest = add_low_half(&low, word);
            if (const i32 carry = overflow(atomicAdd(&middle, rest), rest)) atomicAdd(&high, carry);
        }
        void merge(Slot other) {
            const u64 sum = u64(word()) + other.word();
            high += other.high + overflow(word(), other.word());
            low = sum, middle = sum >> 32;
        }
        i64 word() const { return u64(middle) << 32 | low; }
    };
    u64 low;
    i32 high;
    // The greatest biased exponent of what is added. With NOT_FINITE come ABOVE for +inf, BELOW for -inf, and
    // both for NaN.
    u32 exponent;

    static u32 exponent_of(f64 value) { return __double2hiint(value) >> 20 & NOT_FINITE; }
    void measure(u32 other) {
        if (other > __ldcg(&exponent)) atomicMax(&exponent, other);
    }
    void spoil(f64 value) {
        const u32 marks = NOT_FINITE | (value < 0 ? 0 : ABOVE) | (value > 0 ? 0 : BELOW);
        if (marks & ~__ldcg(&exponent)) atomicOr(&exponent, marks);
    }

    // The greatest value becomes an integer of `bits` bits, at most 62.
    static u64 encode(f64 value, u32 exponent, int bits) { return __double2ll_rn(scaled(value, bits + 1022 - exponent)); }
    void add(u64 word, i32 carry = 0) {
        if (word != 0) carry += overflow<i64>(atomicAdd(&low, word), word);
        if (carry != 0) atomicAdd(&high, carry);
    }
    void absorb(Slot slot) { add(slot.word(), slot.high); }
    f64 total(int bits) const {
        if (exponent >= NOT_FINITE) return (exponent & ABOVE ? highest<f64>() : 0) + (exponent & BELOW ? lowest<f64>() : 0);
        const f64 upper = fma(f64(high), 0x1p32, f64(i32(low >> 32)));
        return scaled(fma(upper, 0x1p32, f64(u32(low))), exponent - 1022 - bits);
    }

  private:
    // In two steps, since 2^power may be out of range.
    static f64 scaled(f64 value, int power) {
        const auto two_to = [](int n) { return __hiloint2double(u32(n + 1023) << 20, 0); };
        return value * two_to(power >> 1) * two_to(power - (power >> 1));
    }
};

template <class Reducer> constexpr bool is_scaled = is_same<Reducer, Sum<f64>>;
