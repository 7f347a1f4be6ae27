// Loads and stores of packs. This is the only code that knows about strides: kernels work in row-major indices.
//
// A load has two halves. `fetch` issues the memory requests and `settle` waits for them, so that a thread can
// have several packs in flight.
#pragma once
#include "index.cuh"
#include "vector.cuh"

// How a pack's lanes lie in memory, between breaks.
// A `Staged` operand is filled in by the kernel, from shared memory.
enum class Access { Same, Forward, Backward, Scattered, Staged };

// `FLAT` says that `ACCESS` holds over all the inner axes, so that breaks do not matter. `ALIGNED` says that every
// pack is one aligned vector.
template <class T, class Space, Access ACCESS, bool FLAT, bool ALIGNED, class Base_ = T*> struct alignas(8) Operand {
    // A pointer, or an `i64` for a position.
    using Base = Base_;
    using Element = T;
    static constexpr int LANES = Space::LANES, SIZE = sizeof(T);
    static constexpr bool STAGED = ACCESS == Access::Staged;
    static constexpr int STEP = ACCESS == Access::Backward ? -1 : ACCESS == Access::Forward || STAGED ? 1 : 0;
    static constexpr bool BREAKS = Space::BREAKS && !FLAT;

    Base base;
    // The stride of a `take`'s index.
    i64 pitch;
    Offset strides[Space::RANK];

    // The offset of a lane along the inner axes; for one past the pack's count, that of its last.
    Offset offset(const Space& space, Cursor at, int lane) const {
        if (lane > 0) lane = min(lane, at.count - 1);
        if constexpr (FLAT) return STEP * Offset(at.inner + lane);
        else if constexpr (BREAKS) return space.inner_offset(at.inner + lane, strides);
        else return space.inner_offset(at.inner, strides) + lane * last_stride();
    }

    Offset last_stride() const { return ACCESS == Access::Scattered ? strides[Space::RANK - 1] : STEP; }

    // Where the inner index is 0. `index` is that of a `take`, if it is the same all along the inner axes.
    Base origin(const Space& space, Index outer, i64 index) const { return base + space.outer_offset(outer, strides) + index * pitch; }

    // `index(lane)` is the index of any other `take`. Unless the access is scattered, all lanes have the same.
    template <class Indexer> Base address(const Space& space, Base origin, Cursor at, int lane, Indexer index) const {
        // Worked out even for a spare lane, since behind a branch it would share nothing with the takes that it feeds.
        const i64 own = index(ACCESS == Access::Scattered ? lane : 0);
        const i64 picked = ACCESS != Access::Scattered || lane == 0 || lane < at.count ? own : 0;
        return origin + picked * pitch + offset(space, at, lane);
    }

    template <class U> struct Elements {
        U values[LANES];
        void settle() {}
        U operator[](int lane) const { return values[lane]; }
    };

    // One value up to the break and one after it.
    struct Repeated {
        T first, last;
        int split;
        void settle() {}
        T operator[](int lane) const { return BREAKS && lane >= split ? last : first; }
    };

    using Run = ::Run<T, LANES, STEP, ALIGNED>;
    using Loaded = Either<ACCESS == Access::Scattered, Elements<T>, Either<ACCESS == Access::Same, Repeated, Run>>;
    using Positions = Elements<i64>;

    template <class Indexer> __forceinline__ Loaded fetch(const Space& space, Base origin, Cursor at, Indexer index) const {
        const auto element = [&](int lane) { return load(address(space, origin, at, lane, index)); };
        Loaded loaded;
        if constexpr (STAGED) {
            loaded = {};
        } else if constexpr (ACCESS == Access::Scattered) {
            UNROLLED(lane, LANES) loaded.values[lane] = element(lane);
        } else if constexpr (ACCESS == Access::Same) {
            loaded.first = element(0);
            if constexpr (BREAKS) loaded.last = element(LANES - 1), loaded.split = space.before_break(at);
        } else if (BREAKS && space.before_break(at) < at.count) {
            loaded.low = Vector<T, LANES>::of([&](int j) { return element(STEP > 0 ? j : LANES - 1 - j); });
            loaded.high = {}, loaded.shift = 0;
        } else {
            loaded = Run::load(address(space, origin, at, 0, index), at.count);
        }
        return loaded;
    }

    template <class Indexer> __forceinline__ Positions positions(const Space& space, Base origin, Cursor at, Indexer index) const {
        Positions result;
        UNROLLED(lane, LANES) {
            const Offset along = BREAKS ? offset(space, at, lane) : offset(space, at, 0) + lane * last_stride();
            result.values[lane] = origin + index(lane) * pitch + along;
        }
        return result;
    }

    template <bool STREAMING, class Indexer, class Value>
    __forceinline__ void write(const Space& space, Base origin, Cursor at, Indexer index, Value value) const {
        if constexpr (ACCESS == Access::Forward && !BREAKS) {
            T* const first = address(space, origin, at, 0, index);
            if (at.count == LANES && (ALIGNED || Run::misalignment(first) == 0)) {
                return Vector<T, LANES>::of(value).template store<STREAMING>(first);
            }
        }
        UNROLLED(lane, LANES) if (lane < at.count) store<STREAMING>(address(space, origin, at, lane, index), value(lane));
    }
};

// The indexer of an operand that no `take` moves.
struct NoIndex {
    i64 operator()(int) const { return 0; }
};
