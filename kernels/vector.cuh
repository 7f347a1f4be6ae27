// Up to 16 bytes of elements that move in one instruction.
#pragma once
#include "tuple.cuh"
#include "types.cuh"

template <class T, int N> struct Vector {
    static constexpr int SIZE = sizeof(T), BYTES = N * SIZE, WORDS = (BYTES + 3) / 4;
    using Raw = Either<BYTES == 1, u8, Either<BYTES == 2, u16, Either<BYTES == 4, u32, Either<BYTES == 8, uint2, uint4>>>>;
    using Bits = Either<SIZE == 1, u8, u16>;
    static_assert(sizeof(Raw) == BYTES);

    // Narrow elements share registers.
    u32 words[WORDS];

    // `address` is a multiple of `BYTES`.
    static Vector load(const void* address) {
        const Raw raw = *static_cast<const Raw*>(address);
        if constexpr (BYTES < 4) return {raw};
        else return bit_cast<Vector>(raw);
    }

    // `STREAMING` marks the line as the first to leave the cache.
    template <bool STREAMING = false> void store(void* address) const {
        Raw raw;
        if constexpr (BYTES < 4) raw = words[0];
        else raw = bit_cast<Raw>(*this);
        if constexpr (STREAMING) __stcs(static_cast<Raw*>(address), raw);
        else *static_cast<Raw*>(address) = raw;
    }

    template <class Element> static Vector of(Element element) {
        Vector vector = {};
        UNROLLED(j, N) {
            const T x = element(j);
            if constexpr (SIZE >= 4) memcpy(&vector.words[j * SIZE / 4], &x, SIZE);
            else vector.words[j * SIZE / 4] |= u32(bit_cast<Bits>(x)) << (j * SIZE % 4 * 8);
        }
        return vector;
    }

    T operator[](int j) const {
        if constexpr (SIZE >= 4) {
            T x;
            memcpy(&x, &words[j * SIZE / 4], SIZE);
            return x;
        } else if constexpr (is_same<T, u8> && N > 1) {
            // One instruction, where the compiler would shift and then mask.
            u32 byte;
            asm("prmt.b32 %0, %1, 0, %2;" : "=r"(byte) : "r"(words[j / 4]), "r"(0x4440 + j % 4));
            __builtin_assume(byte < 256);
            return byte;
        } else {
            const Bits bits = words[j * SIZE / 4] >> (j * SIZE % 4 * 8);
            if constexpr (is_same<T, bool>) return bits != 0;
            else return bit_cast<T>(bits);
        }
    }

    // The bytes that start `shift` bytes into this vector and go on into `next`.
    Vector joined(const Vector& next, u32 shift) const {
        if constexpr (BYTES < 4) {
            return {(words[0] | next.words[0] << (8 * BYTES)) >> (8 * shift)};
        } else {
            u32 both[2 * WORDS];
            UNROLLED(i, WORDS) both[i] = words[i], both[WORDS + i] = next.words[i];
            // Registers cannot be indexed, so shift by one bit of the distance at a time.
            if constexpr (WORDS == 4) UNROLLED(i, 6) both[i] = shift & 8 ? both[i + 2] : both[i];
            if constexpr (WORDS >= 2 && SIZE <= 4) UNROLLED(i, WORDS + 1) both[i] = shift & 4 ? both[i + 1] : both[i];
            Vector result;
            UNROLLED(i, WORDS) result.words[i] = SIZE < 4 ? __funnelshift_r(both[i], both[i + 1], 8 * shift) : both[i];
            return result;
        }
    }
};

template <class T> T load(const T* address) { return Vector<T, 1>::load(address)[0]; }

template <bool STREAMING = false, class T> void store(T* address, T x) {
    Vector<T, 1>::of([&](int) { return x; }).template store<STREAMING>(address);
}

// Up to N neighbours in memory, in the direction of `STEP`, as the aligned vectors that hold them.
template <class T, int N, int STEP, bool ALIGNED> struct Run {
    Vector<T, N> low, high;
    u32 shift;

    // Only vectors that hold a wanted element are read; buffers are padded to whole vectors.
    static Run load(const T* first, int count) {
        const T *window = STEP > 0 ? first : first - (N - 1), *last = first + STEP * (count - 1);
        if constexpr (ALIGNED) return {Vector<T, N>::load(window)};
        else return {around(STEP > 0 ? first : last), around(STEP > 0 ? last : first), misalignment(window)};
    }

    void settle() {
        if constexpr (!ALIGNED) low = low.joined(high, shift);
    }

    T operator[](int lane) const { return low[STEP > 0 ? lane : N - 1 - lane]; }

    static u32 misalignment(const T* element) { return u64(element) % (N * sizeof(T)); }

    static Vector<T, N> around(const T* element) {
        return Vector<T, N>::load(reinterpret_cast<const char*>(element) - misalignment(element));
    }
};
