// Euclidean distances on tensor cores, from sm_80 on, as |u|² + |v|² - 2u·v. That cancels for close pairs, which are
// found by the size of their product and worked out again from differences.
//
// Pass 0 finds the centres, pass 1 makes the fragments, and pass 2 the distances. In the first two, warps work alone.
// In the last a block has a tile, whose totals it holds in shared memory.
#pragma once
#include "pairwise/mend.cuh"
#include "pairwise/multiply.cuh"

// The totals and the mender take the place of the ring's stages.
static_assert(Totals::BYTES + sizeof(Mender) <= Ring::MAGNITUDES_AT);

// The whole block calls this, and may then read the totals.
__forceinline__ void total_tile(const Params& p, const Tile& tile, Ring& ring, Faults& faults) {
    Term products[ROW_UNITS][OCTETS][4] = {};
    ring.stream(p, tile, [&](u32 byte) { multiply_stage(products, byte); });

    // A thread's pair number r * C + c is of its row r and its column c.
    constexpr int R = 2 * ROW_UNITS, C = 2 * OCTETS;
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const auto row = [&](u32 r) { return warp / WARPS_ACROSS * ROW_UNITS * 16 + lane / 4 + r * 8; };
    const auto column = [&](u32 c) { return warp % WARPS_ACROSS * OCTETS * 8 + lane % 4 * 2 + c / 2 * 8 + c % 2; };
    const auto* const magnitudes = shared_at<Magnitude<Term>>(Ring::MAGNITUDES_AT);
    const Term limit = Term(p.limit) / 2;
    Magnitude<Term> down[R];
    UNROLLED(r, R) down[r] = magnitudes[row(r)];
    u32 words[2] = {};
    UNROLLED(n, OCTETS) {
        const auto across = Vector<Magnitude<Term>, 2>::load(magnitudes + TILE_ROWS + column(2 * n));
        UNROLLED(r, R) {
            Vector<Term, 2>::of([&](int j) {
                const int pair = r * C + 2 * n + j;
                const Term product = products[r / 2][n][r % 2 * 2 + j] * down[r].scale * across[j].scale;
                const Term squares = down[r].squared + across[j].squared;
                if (!(fabs(product) <= limit * squares)) words[pair / 32] |= 1 << pair % 32;
                return fma(Term(-2), product, squares);
            }).store(&Totals::at(row(r), column(2 * n)));
        }
    }

    u64 doubtful = u64(words[1]) << 32 | words[0];
    Mender& mender = Mender::shared();
    if (threadIdx.x == 0) mender.count = 0;
    if (!__syncthreads_or(doubtful != 0)) return;
    for (u32 place = doubtful != 0 ? atomicAdd(&mender.count, __popcll(doubtful)) : 0; doubtful != 0;
         doubtful &= doubtful - 1, ++place) {
        const u32 pair = __ffsll(doubtful) - 1;
        Totals::at(row(pair / C), column(pair % C)) = -1;
        if (place < Mender::CAPACITY) mender.pairs[place] = row(pair / C) * TILE_COLUMNS + column(pair % C);
    }
    __syncthreads();
    if (const u32 count = mender.count; count <= Mender::CAPACITY) mender.run(p, tile, count);
    else Totals::compute<true>(p, tile, faults);
}

KERNEL(Params) {
    p.context.begin();
    const Index warp = Index(blockIdx.x) * WARPS + threadIdx.x / 32;
    if (p.context.pass == 0) {
        const Index padded = p.steps() * STEP, batch = warp / padded;
        if (p.batches[0] < p.batches[1]) Side<0>::find_centre(p, batch, warp % padded);
        else Side<1>::find_centre(p, batch, warp % padded);
    } else if (p.context.pass == 1) {
        const Index rows = p.batches[0] * Side<0>::tiles(p) * Side<0>::UNITS;
        if (const Index unit = warp >> p.team; unit < rows) Side<0>::prepare(p, unit);
        else if (unit - rows < p.batches[1] * Side<1>::tiles(p) * Side<1>::UNITS) Side<1>::prepare(p, unit - rows);
    } else {
        Tile tile = Tile::first(p);
        Faults faults;
        Sink sink;
        Ring ring;
        do {
            total_tile(p, tile, ring, faults);
            Totals::drain(p, tile, sink, faults);
        } while (tile.advance());
        sink.close(p, tile, faults);
    }
}
