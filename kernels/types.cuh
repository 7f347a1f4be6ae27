// Element types and conversions. Kernels include no toolkit header, since users may have none.
#pragma once

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

// Half precision is only stored; programs compute in f32.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

template <class T> struct Complex {
    T re, im;
    Complex operator-() const { return {-re, -im}; }
    Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
    Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
    Complex operator*(Complex z) const { return {re * z.re - im * z.im, re * z.im + im * z.re}; }
    bool operator==(Complex z) const { return re == z.re && im == z.im; }
    bool operator!=(Complex z) const { return !(*this == z); }
};
using Complex32 = Complex<f32>;
using Complex64 = Complex<f64>;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T, class... Any> constexpr bool is_any = (is_same<T, Any> || ...);
template <class T> constexpr bool is_half = is_any<T, f16, bf16>;
template <class T> constexpr bool is_float = is_any<T, f32, f64>;
template <class T> constexpr bool is_complex = is_any<T, Complex32, Complex64>;
template <class T> constexpr bool is_signed = is_any<T, i8, i16, i32, i64>;
template <class T> constexpr bool is_unsigned = is_any<T, u8, u16, u32, u64>;

template <bool FIRST, class A, class B> struct Choose { using Type = A; };
template <class A, class B> struct Choose<false, A, B> { using Type = B; };
template <bool FIRST, class A, class B> using Either = typename Choose<FIRST, A, B>::Type;

template <class U, class T> U bit_cast(T x) {
    static_assert(sizeof(U) == sizeof(T));
    U y;
    memcpy(&y, &x, sizeof y);
    return y;
}

// An unsigned integer to compute with, since signed overflow is undefined.
template <class T> Either<sizeof(T) == 8, u64, u32> wrapping(T x) { return x; }

template <class T> T highest() {
    if constexpr (is_float<T>) return __int_as_float(0x7f800000);
    else if constexpr (is_complex<T>) return {highest<f32>(), highest<f32>()};
    else return T(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
}

template <class T> T lowest() {
    if constexpr (is_float<T> || is_complex<T>) return -highest<T>();
    else return T(is_signed<T> ? ~highest<T>() : 0);
}

inline f32 widen(f16 x) {
    f32 y;
    asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
    return y;
}

inline f32 widen(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }

template <class T> bool is_nan(T x) {
    if constexpr (is_half<T>) return is_nan(widen(x));
    else return x != x;
}

template <class Half> Half narrow(f32 x) {
    Half y;
    if constexpr (is_same<Half, f16>) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
    } else {
#if __CUDA_ARCH__ >= 800
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
#else
        const u32 bits = __float_as_uint(x);
        y.bits = is_nan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
    }
    return y;
}

// Truncates and sets the last bit if any was lost, so that rounding on to a half rounds once.
inline f32 round_to_odd(f64 x) {
    const f32 y = __double2float_rz(x);
    return __uint_as_float(__float_as_uint(y) | (f64(y) != x));
}

// As Rust's `as`: truncates, saturates, and gives 0 for NaN.
template <class U, class T> U to_integer(T x) {
    if (is_nan(x)) return 0;
    if constexpr (is_same<U, i64>) return is_same<T, f32> ? __float2ll_rz(x) : __double2ll_rz(x);
    else if constexpr (is_same<U, u64>) return is_same<T, f32> ? __float2ull_rz(x) : __double2ull_rz(x);
    else if constexpr (is_same<U, u32>) return is_same<T, f32> ? __float2uint_rz(x) : __double2uint_rz(x);
    else {
        const i32 y = is_same<T, f32> ? __float2int_rz(x) : __double2int_rz(x);
        return max(i32(lowest<U>()), min(y, i32(highest<U>())));
    }
}

// `astype` on one element.
template <class U, class T> U cast(T x) {
    if constexpr (is_same<U, T>) return x;
    else if constexpr (is_half<T>) return cast<U>(widen(x));
    else if constexpr (is_same<U, bool>) return x != T{};
    else if constexpr (is_complex<U> && is_complex<T>) return {cast<decltype(U::re)>(x.re), cast<decltype(U::re)>(x.im)};
    else if constexpr (is_complex<U>) return {cast<decltype(U::re)>(x), 0};
    else if constexpr (is_complex<T>) return cast<U>(x.re);
    else if constexpr (is_half<U>) return narrow<U>(is_same<T, f32> || sizeof(T) < 4 ? f32(x) : round_to_odd(f64(x)));
    else if constexpr (is_float<T> && !is_float<U>) return to_integer<U>(x);
    else return U(x);
}
