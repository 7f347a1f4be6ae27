// From row-major indices to offsets. The generated source defines `Index` (unsigned) and `Offset` (signed) as 32
// or 64 bits wide; no index reaches the top bit.
#pragma once
#include "tuple.cuh"
#include "types.cuh"

// Division by a run-time constant, as a multiplication.
struct Divisor {
    Index value, magic, shift;

    Index divide(Index n) const {
        const Index high = sizeof(Index) == 4 ? __umulhi(n, magic) : __umul64hi(n, magic);
        return (high + n) >> u32(shift);
    }
};

// A pack: up to `LANES` neighbours along the inner axes, which one thread loads, computes and stores together.
// `count` is at least 1. Lanes past it hold garbage.
struct Cursor {
    Index inner;
    int count;
};

// The loops of a nest, as two groups with a row-major index each. Kernels keep the outer one fixed in their hot
// loops. `BREAKS` says whether a pack can cross the end of the last axis.
template <int OUTER_RANK, int INNER_RANK, int LANES_, bool BREAKS_> struct alignas(8) Space {
    static constexpr int OUTER = OUTER_RANK, INNER = INNER_RANK, RANK = OUTER + INNER, LANES = LANES_;
    static constexpr bool BREAKS = BREAKS_;
    static_assert(INNER > 0);

    Divisor extents[RANK];

    Offset outer_offset(Index index, const Offset* strides) const { return offset<0, OUTER>(index, strides); }
    Offset inner_offset(Index index, const Offset* strides) const { return offset<OUTER, RANK>(index, strides); }

    // How many of the pack's lanes lie before the end of the last axis.
    int before_break(Cursor at) const {
        const Divisor& last = extents[RANK - 1];
        return min(Index(at.count), (last.divide(at.inner) + 1) * last.value - at.inner);
    }

  private:
    template <int BEGIN, int END> Offset offset(Index index, const Offset* strides) const {
        if constexpr (BEGIN == END) {
            return 0;
        } else if constexpr (BEGIN + 1 == END) {
            return Offset(index) * strides[BEGIN];
        } else {
            const Index quotient = extents[END - 1].divide(index);
            const Offset along = index - quotient * extents[END - 1].value;
            return along * strides[END - 1] + offset<BEGIN, END - 1>(quotient, strides);
        }
    }
};
