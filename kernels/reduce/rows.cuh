// Reduces along the inner index, for each outer one.
//
// A group of threads takes ROWS rows at a time and UNROLL packs of each. Long rows may be split between blocks, of
// which the last to finish merges the rest. With CARRIES, each launch covers one stretch of every row and leaves
// the states in scratch for the next. A group's first thread holds each row's result. FIXED_GROUP is
// `group` as a constant, or 0.
//
// Masks cost instructions. A thread's first WHOLE_PACKS packs never need one, and with FAST_WHOLE a second copy of
// the loop does without them in every round but the last.
#pragma once
#include "collective.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index rows, length;
    // Log2 of the threads in a group.
    Index group;
    // The elements of a row in each pass.
    Index stretch;
};

KERNEL(Params) {
    constexpr int LANES = Pack<Body>::LANES;
    constexpr bool SPLITS = ROWS == 1 && !CARRIES;
    using States = Folds::States;
    p.context.begin();
    const u32 group = FIXED_GROUP != 0 ? FIXED_GROUP : p.group;
    const u32 lanes = 1 << group, groups = THREADS >> group, member = threadIdx.x & (lanes - 1);
    const auto row = [&](int r) { return (Index(blockIdx.x) * ROWS + r) * groups + (threadIdx.x >> group); };
    const auto owns = [&](int r) { return member == 0 && row(r) < p.rows; };
    States* const scratch = static_cast<States*>(p.context.scratch);

    Faults faults;
    States states[ROWS], carried[ROWS];
    UNROLLED(r, ROWS) {
        states[r] = carried[r] = Folds::identity();
        if (CARRIES && p.context.pass > 0 && owns(r)) carried[r] = scratch[row(r)];
    }

    const Index begin = CARRIES ? p.context.pass * p.stretch : 0;
    const Index end = CARRIES ? min(begin + p.stretch, p.length) : p.length;
    const Index width = lanes * LANES;
    Body::Row sources[ROWS];
    UNROLLED(r, ROWS) if (end > 0) sources[r] = p.body.row(min(row(r), p.rows - 1));
    const auto round = [&](Index first, auto whole_packs) {
        Pack<Body> packs[ROWS][UNROLL];
        UNROLLED(r, ROWS) UNROLLED(u, UNROLL) {
            const Index inner = first + member * LANES + u * width;
            if (u < whole_packs.VALUE) packs[r][u].fetch_whole(p.body, sources[r], inner);
            else packs[r][u].fetch(p.body, sources[r], inner, end);
        }
        UNROLLED(r, ROWS) {
            UNROLLED(u, UNROLL) packs[r][u].settle();
            const auto outputs = [&](int n) { return packs[r][n / LANES].compute(p.body, n % LANES, 0, faults); };
            Folds::fold<UNROLL * LANES>(states[r], outputs, [&](int n) { return n % LANES < packs[r][n / LANES].live; });
        }
    };
#pragma unroll 1
    for (Index first = begin + blockIdx.y * UNROLL * width; first < end; first += gridDim.y * UNROLL * width) {
        if constexpr (FAST_WHOLE) {
            if (first + UNROLL * width <= end) {
                round(first, Constant<UNROLL>{});
                continue;
            }
        }
        round(first, Constant<WHOLE_PACKS>{});
    }

    // A split row has whole blocks to itself, and the last of them comes round again with the partial results.
#pragma unroll 1
    for (bool split = SPLITS && gridDim.y > 1;; split = false) {
        UNROLLED(r, ROWS) states[r] = merge_group<Folds, FIXED_GROUP != 0>(states[r], lanes);
        if (!split) break;
        States* const partials = scratch + blockIdx.x * gridDim.y;
        if (member == 0) partials[blockIdx.y] = states[0];
        if (!is_last_to_arrive(p.context.counters + blockIdx.x, gridDim.y)) return faults.report(p.context);
        states[0] = merge_strided<Folds>(partials, member, gridDim.y, THREADS);
    }

    UNROLLED(r, ROWS) if (owns(r)) {
        if (CARRIES) states[r] = Folds::merge(carried[r], states[r]);
        if (CARRIES && p.context.pass + 1 < p.context.passes) scratch[row(r)] = states[r];
        else finish_one(p.epilogue, row(r), Folds::finish(states[r]), faults);
    }
    faults.report(p.context);
}
