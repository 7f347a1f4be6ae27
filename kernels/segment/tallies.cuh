// Each reducer as work on 64-bit words that integer atomics can do, so that their order does not matter.
//
// A `Tally` has:
//   encode(state), decode(word)   to a word and back; a word of zero is the identity
//   Slot                          a word in shared memory, with add(word), word(), and merge(slot) for idle slots
// Shared memory adds only 32 bits in one instruction, so slots carry from part to part.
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

// Few values beat the best so far, and a load costs less than an atomic.
template <class T> void raise(T* best, T value) {
    if (value > *static_cast<volatile T*>(best)) atomicMax(best, value);
}

template <class Reducer> struct Tally;

// Sums of integers, which wrap.
template <class T> struct Tally<Sum<T>> {
    static constexpr bool ADDS = true, SCALED = false;
    // No block sees 2^32 values.
    struct Count {
        u32 count;
        void add(u64 word) { atomicAdd(&count, u32(word)); }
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

    static u64 encode(u64 state) { return state; }
    static u64 decode(u64 word) { return word; }
};

// The better of two values has the greater word.
template <bool MAX, class T> struct Tally<Extremum<MAX, T>> {
    static constexpr bool ADDS = false, SCALED = false;
    struct Slot {
        u64 best;
        void add(u64 word) { raise(&best, word); }
        void merge(Slot other) { best = max(best, other.best); }
        u64 word() const { return best; }
    };

    static u64 encode(T state) { return is_nan(state) ? ~0ull : rank(state) - rank(worst<MAX, T>()); }
    static T decode(u64 word) {
        if (is_float<T> && word == ~0ull) return bit_cast<T>(~SIGN);
        const u64 ranked = word + rank(worst<MAX, T>()), rising = MAX ? ranked : ~ranked;
        return bit_cast<T>(rising ^ flips(rising < SIGN));
    }

  private:
    static constexpr u64 SIGN = 1ull << 63;
    static u64 flips(bool negative) { return is_unsigned<T> ? 0 : is_float<T> && negative ? ~0ull : SIGN; }
    static u64 rank(T x) {
        const u64 bits = bit_cast<u64>(x), rising = bits ^ flips(bits >= SIGN);
        return MAX ? rising : ~rising;
    }
};

// Sums of floats, in fixed point: `high * 2^64 + word`, both signed. Each segment has its own scale, so a faint one
// beside a bright one keeps its digits.
//
// The scale comes from `exponent`, the greatest biased exponent of all that is added. With NOT_FINITE it has ABOVE
// for +inf, BELOW for -inf, and both for NaN.
template <> struct Tally<Sum<f64>> {
    static constexpr bool ADDS = true, SCALED = true;
    static constexpr u32 NOT_FINITE = 0x7ff, ABOVE = 0x800, BELOW = 0x1000;
    struct Slot {
        // While measuring, `low` holds the exponent.
        u32 low;
        i32 middle, high;
        void add(u64 word) {
            const i32 rest = add_low_half(&low, word);
            if (const i32 carry = overflow(atomicAdd(&middle, rest), rest)) atomicAdd(&high, carry);
        }
        void merge(Slot other) {
            const u64 sum = word() + other.word();
            high += other.high + overflow<i64>(word(), other.word());
            low = sum, middle = sum >> 32;
        }
        u64 word() const { return u64(middle) << 32 | low; }
    };

    static u32 exponent_of(f64 value) { return __double2hiint(value) >> 20 & NOT_FINITE; }
    static u32 marks_of(f64 value) { return NOT_FINITE | (value < 0 ? 0 : ABOVE) | (value > 0 ? 0 : BELOW); }

    // The greatest value becomes an integer of `bits` bits, at most 62.
    static u64 encode(f64 value, u32 exponent, int bits) { return __double2ll_rn(scaled(value, bits + 1022 - exponent)); }
    static f64 decode(u64 word, i32 high, u32 exponent, int bits) {
        if (exponent >= NOT_FINITE) return (exponent & ABOVE ? highest<f64>() : 0) + (exponent & BELOW ? lowest<f64>() : 0);
        const f64 upper = fma(f64(high), 0x1p32, f64(i32(word >> 32)));
        return scaled(fma(upper, 0x1p32, f64(u32(word))), exponent - 1022 - bits);
    }

  private:
    // In two steps, since 2^power may be out of range.
    static f64 scaled(f64 value, int power) {
        const auto two_to = [](int n) { return __hiloint2double(u32(n + 1023) << 20, 0); };
        return value * two_to(power >> 1) * two_to(power - (power >> 1));
    }
};
