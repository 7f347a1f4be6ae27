// The CUDA bodies that are too long for a row of the op tables. Their Rust twins are in src/op/scalar.rs,
// or in the row itself.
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

// Coefficients go lowest first.
template <class... Rest> f32 polynomial(f32 x, f32 first, Rest... rest) {
    if constexpr (sizeof...(Rest) == 0) return first;
    else return fmaf(polynomial(x, rest...), x, first);
}

// The bits of two normal f32s. The arguments' ranges are known, so this takes half the instructions of logf, sqrtf
// and sincospif. Each polynomial is a minimax fit, within 4e-8.
inline u64 box_muller(u64 block) {
    // The level is 2^exponent (1 + f) / 2^32, with 1 + f between the roots of a half and of two.
    const i32 level = __float_as_int(f32(u32(block)) + 0.5f), exponent = (level - 0x3f3504f3) >> 23;
    const f32 f = __int_as_float(level - (exponent << 23)) - 1;
    const f32 rest = polynomial(f, -2.f, 0.9999998f, -0.666679f, 0.5000351f, -0.39924133f, 0.33140978f, -0.29836032f,
                                0.28615388f, -0.17469874f);
    f32 radius = fmaf(f32(exponent - 32), -1.38629436f, f * rest);
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(radius));

    // The top two bits of `nearest` count right angles, and `u` is what is left of one.
    const u32 turn = u32(block >> 32) & ~0xffu, nearest = turn + (5u << 29);
    const f32 u = f32(i32(turn << 2)) * 0x1p-32f;
    const f32 sine = u * polynomial(u * u, 1.5707964f, -0.64596665f, 0.079712205f, -0.004685063f);
    const f32 cosine = polynomial(u * u, 1.f, -1.2336977f, 0.2536032f, -0.02041726f);
    const bool is_odd = nearest >> 30 & 1;
    const u32 x = __float_as_uint(radius * (is_odd ? sine : cosine)) ^ ((nearest + (1u << 30)) & 1u << 31);
    const u32 y = __float_as_uint(radius * (is_odd ? cosine : sine)) ^ (nearest & 1u << 31);
    return u64(y) << 32 | x;
}

}  // namespace ops
