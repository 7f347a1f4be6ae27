// What sorting and selection share. Values are compared as unsigned keys, in NumPy's order: both zeros are equal,
// and NaN is last. The outer index picks the line, and the inner one runs along it.
#pragma once
#include "order/statistics.cuh"
#include "scan/prefix.cuh"

using Key = Either<sizeof(Value) == 8, u64, u32>;
constexpr int KEY_BITS = 8 * sizeof(Value);
constexpr Key TOP_BIT = Key(1) << (KEY_BITS - 1);
// The greatest key. Of floats, only NaN has it.
constexpr Key LAST_KEY = TOP_BIT | (TOP_BIT - 1);

template <class T> __forceinline__ Key key_of(T value) {
    if constexpr (is_float<T>) {
        // Adding zero drops the sign of a zero, and in single precision makes every NaN 0x7fffffff.
        const Key bits = is_same<T, f64> && is_nan(value) ? TOP_BIT - 1 : bit_cast<Key>(value + T(0));
        return bits ^ (Key(Either<sizeof(T) == 8, i64, i32>(bits) >> (KEY_BITS - 1)) | TOP_BIT);
    } else {
        return Key(value) + (is_signed<T> ? TOP_BIT : 0);
    }
}

template <class T = Value> __forceinline__ T value_of(Key key) {
    if constexpr (is_float<T>) return bit_cast<T>(key & TOP_BIT ? key ^ TOP_BIT : ~key);
    else return T(key - (is_signed<T> ? TOP_BIT : 0));
}

// Which value of a line to select: `fraction` of the way through those that are not NaN, and then `offset` further.
struct Rank {
    f64 fraction;
    Index offset;

    Index among(Index count) const { return Index(fraction * f64(max(count, Index(1)) - 1)) + offset; }
};

struct Place {
    Index line, index;
};

// Calls `use(n, value)` with the value at `place(n)` for each n in 0..COUNT, BATCH loads at a time.
template <int COUNT, int BATCH, class Locate, class Use>
__forceinline__ void read_each(const Body& body, Faults& faults, Locate place, Use use) {
    static_assert(Pack<Body>::LANES == 1 && COUNT % BATCH == 0);
#pragma unroll 1
    for (u32 first = 0; first < COUNT; first += BATCH) {
        Pack<Body> packs[BATCH];
        UNROLLED(n, BATCH) packs[n].fetch_whole(body, body.row(place(first + n).line), place(first + n).index);
        UNROLLED(n, BATCH) packs[n].settle(), use(first + n, packs[n].compute(body, 0, 0, faults).first.value);
    }
}

// Calls `use(key)` for each value of a line from `begin` to `end`, in no order. The whole block calls this.
template <int UNROLL, class Use>
__forceinline__ void visit_keys(const Body& body, Place begin, Index end, Faults& faults, Use use) {
    constexpr int LANES = Pack<Body>::LANES;
    constexpr Index WIDTH = THREADS * LANES;
    const Body::Row source = body.row(begin.line);
    const auto visit = [&](Pack<Body>& pack) {
        pack.settle();
        UNROLLED(j, LANES) if (j < pack.live) use(key_of(pack.compute(body, j, 0, faults).first.value));
    };
    Index first = begin.index + threadIdx.x * LANES;
#pragma unroll 1
    for (; first + (UNROLL - 1) * WIDTH + LANES <= end; first += UNROLL * WIDTH) {
        Pack<Body> packs[UNROLL];
        UNROLLED(u, UNROLL) packs[u].fetch_whole(body, source, first + u * WIDTH);
        UNROLLED(u, UNROLL) visit(packs[u]);
    }
    if (first < end) {
        Pack<Body> packs[UNROLL];
        UNROLLED(u, UNROLL) packs[u].fetch(body, source, first + u * WIDTH, end);
        UNROLLED(u, UNROLL) if (packs[u].live > 0) visit(packs[u]);
    }
}

// Runs the epilogue of a sort for one result.
__forceinline__ void finish_at(const Epilogue& epilogue, Place place, const Found& found, Faults& faults) {
    Pack<Epilogue> pack;
    pack.fetch_whole(epilogue, epilogue.row(place.line), place.index);
    pack.finish(epilogue, faults, [&](int) { return statistics(found); });
}
