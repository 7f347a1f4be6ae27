// Scans matrices down their columns. The outer index picks the matrix, and the inner one runs through it.
//
// A team of threads, `across` packs wide and `down` threads deep, walks down a strip of columns, each thread taking
// UNROLL rows in a row. Tall matrices may be split between blocks, which then find their totals in a pass before. Each
// thread stores the results of its own rows.
#pragma once
#include "scan/prefix.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index matrices, rows, columns;
    // Log2 of the threads in a line of a team, and of the lines in a team.
    Index across, down;
    // The rows that one block takes.
    Index stretch;
    Divisor strips;
};

using R = Folds::Nth<0>;
using State = R::State;
constexpr int LANES = Pack<Body>::LANES;

// The same value, hidden from the compiler, which would otherwise spend registers on keeping what it derived earlier.
template <class T> __forceinline__ Item<T> opaque(Item<T> item) {
    if constexpr (sizeof(T) == 4) {
        u32 word = bit_cast<u32>(item.value);
        asm volatile("" : "+r"(word));
        item.value = bit_cast<T>(word);
    }
    return item;
}

// Replaces each state with `carry` and those above it in its team, and adds them all to `carry`. The whole block calls this.
__forceinline__ void scan_down(const Params& p, State (&states)[LANES], State (&carry)[LANES]) {
    __shared__ State table[LANES][THREADS];
    const u32 across = 1 << p.across, team = across << p.down;
    // Shuffles cover a stage of the team, and the table joins the stages.
    const u32 stage = min(team, max(across, 32)), member = threadIdx.x & (team - 1), place = member & (stage - 1);
    for (u32 distance = across; distance < stage; distance *= 2) {
        UNROLLED(j, LANES) {
            const State above = shuffle_up(states[j], distance);
            if (place >= distance) states[j] = R::merge(above, states[j]);
        }
    }
    __syncthreads();
    UNROLLED(j, LANES) table[j][threadIdx.x] = states[j];
    __syncthreads();
    const u32 ends = threadIdx.x - member + stage - across + (member & (across - 1));
    for (u32 start = 0; start < team; start += stage) {
        UNROLLED(j, LANES) {
            if (start == member - place) states[j] = carry[j];
            carry[j] = R::merge(carry[j], table[j][ends + start]);
        }
    }
    UNROLLED(j, LANES) if (place >= across) states[j] = R::merge(states[j], table[j][threadIdx.x - across]);
}

KERNEL(Params) {
    p.context.begin();
    const u32 across = 1 << p.across, down = 1 << p.down;
    const u32 x = threadIdx.x & (across - 1), y = threadIdx.x >> p.across & (down - 1);
    const Index batch = p.strips.divide(blockIdx.x), strip = blockIdx.x - batch * p.strips.value;
    const Index matrix = (batch * THREADS + threadIdx.x) >> (p.across + p.down), column = (strip * across + x) * LANES;
    const Index begin = blockIdx.y * p.stretch, end = min(begin + p.stretch, p.rows);
    const Index own_end = matrix < p.matrices ? end : 0;
    const bool stores = p.context.pass + 1 == p.context.passes;

    State carry[LANES], states[LANES];
    UNROLLED(j, LANES) carry[j] = states[j] = R::identity();
    // A split matrix has whole blocks to itself.
    const auto totals = [&](u32 split) {
        return static_cast<State*>(p.context.scratch) + ((blockIdx.x * gridDim.y + split) * across + x) * LANES;
    };
    if (stores && blockIdx.y > 0) {
        for (u32 split = y; split < blockIdx.y; split += down) UNROLLED(j, LANES) states[j] = R::merge(states[j], totals(split)[j]);
        scan_down(p, states, carry);
    }

    Faults faults;
    const Body::Row source = p.body.row(min(matrix, p.matrices - 1));
    const Epilogue::Row target = p.epilogue.row(min(matrix, p.matrices - 1));
    const auto fetch = [&](auto& pack, const auto& nest, const auto& in, Index row) {
        pack.fetch(nest, in, row * p.columns + column, row < own_end ? (row + 1) * p.columns : 0);
    };
    Pack<Body> packs[UNROLL];
    UNROLLED(u, UNROLL) fetch(packs[u], p.body, source, begin + y * UNROLL + u);
#pragma unroll 1
    for (Index top = begin; top < end; top += down * UNROLL) {
        // Rows past the end need no mask: they come after every result, and a stretch is whole rounds.
        const Index row = top + y * UNROLL;
        At<0, Body::Outputs> items[UNROLL][LANES];
        UNROLLED(u, UNROLL) {
            packs[u].settle();
            UNROLLED(j, LANES) items[u][j] = packs[u].compute(p.body, j, 0, faults).first;
        }
        if (top + down * UNROLL < end) UNROLLED(u, UNROLL) fetch(packs[u], p.body, source, row + down * UNROLL + u);
        UNROLLED(j, LANES) states[j] = down > 1 ? R::identity() : carry[j];
        if (down > 1) {
            UNROLLED(u, UNROLL) UNROLLED(j, LANES) R::add(states[j], items[u][j]);
            scan_down(p, states, carry);
        }
        UNROLLED(u, UNROLL) {
            UNROLLED(j, LANES) R::add(states[j], opaque(items[u][j]));
            Pack<Epilogue> results;
            fetch(results, p.epilogue, target, row + u);
            if (stores) results.finish(p.epilogue, faults, [&](int j) { return Folds::Results{R::finish(states[j])}; });
        }
        if (down == 1) UNROLLED(j, LANES) carry[j] = states[j];
    }
    if (!stores && y == 0) UNROLLED(j, LANES) totals(blockIdx.y)[j] = carry[j];
    faults.report(p.context);
}
