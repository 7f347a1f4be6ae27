// Reduces matrices down their columns. The outer index picks the matrix, and the inner one runs through it.
//
// A team of threads, `across` packs wide and `down` lines deep, walks down a strip of columns with a state for each
// lane. A line is one row, or for a narrow matrix as many rows as make whole packs. Tall matrices may be split between
// blocks, of which the last to finish merges the rest. In that block, the team's threads share out the columns'
// results. LARGEST_STATE is the bytes of the largest of the folds' states.
#pragma once
#include "collective.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index matrices, columns;
    // The elements in a matrix, and in a line.
    Index size, line;
    // Threads in a line of a team, threads in a team, and strips in a matrix.
    Divisor across, team, strips;
    // Lines in a team, rows in a team, teams in a block, and distinct columns in a strip.
    Index down, depth, teams, strip;
    // Log2 of how many blocks' partial results one block merges; at least 2.
    Index fan;
};

constexpr int LANES = Pack<Body>::LANES;

// Merges the states of each team that belong to the same column. The whole block calls this. Afterwards
// `states[j]` holds the strip's column `member + j * team size`, if there is one.
__forceinline__ void merge_columns(const Params& p, Folds::States (&states)[LANES], u32 member) {
    __shared__ alignas(16) char memory[THREADS * LANES * LARGEST_STATE];
    const u32 team = p.team.value, strip = p.strip;
    for_each<Folds::COUNT>([&](auto k) {
        using R = Folds::Nth<k.VALUE>;
        static_assert(sizeof(typename R::State) <= LARGEST_STATE);
        auto* const table = reinterpret_cast<typename R::State*>(memory) + (threadIdx.x - member) * LANES;
        const bool in_team = threadIdx.x < p.teams * team;
        __syncthreads();
        UNROLLED(j, LANES) table[member * LANES + j] = get<k.VALUE>(states[j]);
        __syncthreads();
        for (u32 rows = p.depth; rows > 1; rows -= rows / 2) {
            const u32 merged = in_team ? rows / 2 * strip : 0, distance = (rows - rows / 2) * strip;
#pragma unroll 1
            for (u32 i = member; i < merged; i += team) table[i] = R::merge(table[i], table[i + distance]);
            __syncthreads();
        }
        UNROLLED(j, LANES) if (in_team && member + j * team < strip) get<k.VALUE>(states[j]) = table[member + j * team];
    });
}

KERNEL(Params) {
    using States = Folds::States;
    p.context.begin();
    const u32 team = p.team.divide(threadIdx.x), member = threadIdx.x - team * p.team.value;
    const u32 y = p.across.divide(member), x = member - y * p.across.value;
    const Index batch = p.strips.divide(blockIdx.x), strip = blockIdx.x - batch * p.strips.value;
    const Index matrix = batch * p.teams + team, first_column = strip * p.strip, column = first_column + x * LANES;
    const bool has_matrix = team < p.teams && matrix < p.matrices;

    Faults faults;
    States states[LANES];
    UNROLLED(j, LANES) states[j] = Folds::identity();
    const Body::Row source = p.body.row(has_matrix ? matrix : 0);
    const Index step = p.down * p.line, end = has_matrix && column < p.line ? p.size : 0;
    const Index lanes_in_line = min(p.line - column, Index(LANES));
#pragma unroll 1
    for (Index i = blockIdx.y * UNROLL * step + y * p.line + column; i < end; i += gridDim.y * UNROLL * step) {
        Pack<Body> packs[UNROLL];
        UNROLLED(u, UNROLL) packs[u].fetch(p.body, source, i + u * step, min(i + u * step + lanes_in_line, end));
        UNROLLED(u, UNROLL) packs[u].settle();
        const auto fold = [&](auto live) {
            UNROLLED(j, LANES) {
                const auto outputs = [&](int u) { return packs[u].compute(p.body, j, 0, faults); };
                Folds::fold<UNROLL>(states[j], outputs, [&](int u) { return live(u, j); });
            }
        };
        // FAST_WHOLE spares whole rounds their masks. Lanes past the end of a line belong to no column.
        if (FAST_WHOLE && packs[UNROLL - 1].live == lanes_in_line) fold([](int, int) { return true; });
        else fold([&](int u, int j) { return j < packs[u].live; });
    }

    // A split matrix has whole blocks to itself. Of every `fan` of them, the last comes round again with their results.
    const auto result = [&](int j) { return member + j * u32(p.team.value); };
    States* partials = static_cast<States*>(p.context.scratch) + 2 * blockIdx.x * gridDim.y * p.strip;
    u32* counters = p.context.counters + blockIdx.x * gridDim.y;
#pragma unroll 1
    for (u32 block = blockIdx.y, blocks = gridDim.y;;) {
        merge_columns(p, states, member);
        if (blocks == 1) break;
        UNROLLED(j, LANES) if (has_matrix && result(j) < p.strip) partials[block * p.strip + result(j)] = states[j];
        const u32 group = block >> p.fan, first = group << p.fan, members = min(blocks - first, 1 << p.fan);
        if (!is_last_to_arrive(counters + group, members)) return faults.report(p.context);
        const u32 count = has_matrix ? members * p.strip : 0;
        UNROLLED(j, LANES) states[j] = Folds::identity();
#pragma unroll 1
        for (u32 i = member * LANES; i < count; i += p.team.value * LANES) {
            UNROLLED(j, LANES) if (i + j < count) states[j] = Folds::merge(states[j], partials[first * p.strip + i + j]);
        }
        partials += blocks * p.strip;
        block = group, blocks = ((blocks - 1) >> p.fan) + 1, counters += blocks;
    }

    UNROLLED(j, LANES) if (has_matrix && result(j) < min(p.strip, p.columns - first_column)) {
        finish_one(p.epilogue, matrix * p.columns + first_column + result(j), Folds::finish(states[j]), faults);
    }
    faults.report(p.context);
}
