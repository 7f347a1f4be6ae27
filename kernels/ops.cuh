// The CUDA bodies that are too long for a row of the op tables. Each has a twin in src/op/scalar.rs.
#pragma once
#include "types.cuh"

namespace ops {

template <class T> constexpr T pi = T(3.14159265358979323846);

// The greatest finite value of f32 or f64.
template <class T> constexpr T largest = T(sizeof(T) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);

template <class T> struct Division {
    T quotient, remainder;
};

// The quotient rounded down, and what it leaves.
template <class T> Division<T> divmod(T x, T y) {
    if (y == 0) return {0, 0};
    if constexpr (is_signed<T>) {
        // MIN / -1 is undefined.
        if (y == -1) return {T(0 - wrapping(x)), 0};
        T remainder = x % y;
        if (remainder != 0 && (remainder < 0) != (y < 0)) return {T(x / y - 1), T(remainder + y)};
    }
    return {T(x / y), T(x % y)};
}

// Python's divmod. The quotient comes from the exact remainder, as floor(x / y) can be one too high.
template <class T> Division<T> float_divmod(T x, T y) {
    T left = fmod(x, y);
    bool borrows = left != 0 && (left < 0) != (y < 0);
    T nearly = (x - left) / y - T(borrows);
    T below = floor(nearly);
    T quotient = nearly - below > T(0.5) ? below + 1 : below;
    return {y == 0 ? x / y : copysign(quotient, x / y), copysign(borrows ? left + y : left, y)};
}

// By repeated squaring.
template <class T> T power(T base, u64 exponent, T one) {
    T result = one;
    for (; exponent != 0; exponent >>= 1) {
        if (exponent & 1) result = result * base;
        base = base * base;
    }
    return result;
}

// nextafter for a 16-bit float.
template <class T> T next_half(T x, T y) {
    f32 from = cast<f32>(x), to = cast<f32>(y);
    if (from != from) return x;
    if (to != to || from == to) return y;
    if (from == 0) return {u16((y.bits & 0x8000) | 1)};
    return {u16((from < to) == (from > 0) ? x.bits + 1 : x.bits - 1)};
}

// The point of the unit circle at an angle of x half turns.
template <class T> Complex<T> half_turns(T x) {
    Complex<T> point;
    sincospi(x, &point.im, &point.re);
    return point;
}

// Philox2x32-10. Word 0 of the counter and of the result is the low half.
inline u64 philox(u64 counter, u32 key) {
    u32 first = counter, second = counter >> 32;
#pragma unroll
    for (u32 round = 0; round < 10; ++round) {
        const u32 high = __umulhi(first, 0xd256d193), low = first * 0xd256d193;
        first = high ^ (key + round * 0x9e3779b9) ^ second, second = low;
    }
    return u64(second) << 32 | first;
}

}  // namespace ops
