// Folds each value into the segment that its key names.
//
// The row-major index is seen as rows of `columns` packs. Each thread walks down one column for `height` rows, and
// merges values in registers for as long as their key stays the same. Those runs go to the block's table.
//
// The passes clear the cells, measure (only for sums of floats), add, and run the epilogue. Measuring also logs the
// runs, and a block whose log had room for all adds them from there. So compact regions are read once.
#pragma once
#include "segment/table.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Divisor columns;
    Index size, height, segments;
    // As in `Table`.
    Index spread, bits;
    // The runs that each block's log has room for.
    Index log_length;
};

using Segments = Table<Folds>;
static_assert(sizeof(Segments::Cells) == CELL_BYTES && sizeof(Run) == 8 * (Folds::COUNT + 1));

// Calls `emit` with each of this thread's runs. A value that has no segment does not end a run.
template <class Emit> __forceinline__ void walk(const Params& p, Faults& faults, Emit emit) {
    constexpr int LANES = Pack<Body>::LANES;
    const Index thread = Index(blockIdx.x) * THREADS + threadIdx.x, band = p.columns.divide(thread);
    const Index pitch = p.columns.value * LANES;
    Index first = band * p.height * pitch + (thread - band * p.columns.value) * LANES;
    const Index end = min(first + p.height * pitch, p.size);
    if (first >= end) return;

    const Body::Row row = p.body.row(0);
    Run run = {Folds::identity(), p.segments};
    const auto round = [&](auto whole) {
        Pack<Body> packs[UNROLL];
        UNROLLED(u, UNROLL) {
            if constexpr (whole.VALUE) packs[u].fetch_whole(p.body, row, first + u * pitch);
            else packs[u].fetch(p.body, row, first + u * pitch, p.size);
        }
        UNROLLED(u, UNROLL) {
            packs[u].settle();
            UNROLLED(lane, LANES) {
                const auto items = packs[u].compute(p.body, lane, 0, faults);
                const u64 key = get<0>(items).key;
                if (lane >= packs[u].live || key >= p.segments) continue;
                if (!RUNS || Index(key) != run.segment) {
                    if (RUNS && run.segment != p.segments) emit(run);
                    run = {Folds::identity(), Index(key)};
                }
                for_each<Folds::COUNT>([&](auto k) { Folds::Nth<k.VALUE>::add(get<k.VALUE>(run.states), get<k.VALUE>(items)); });
                if (!RUNS) emit(run);
            }
        }
    };
#pragma unroll 1
    for (; first < end; first += UNROLL * pitch) {
        // Masks are worth a second copy of the loop only where it is short.
        if (!RUNS && first + (UNROLL - 1) * pitch + LANES <= p.size) round(Constant<true>{});
        else round(Constant<false>{});
    }
    if (RUNS && run.segment != p.segments) emit(run);
}

KERNEL(Params) {
    constexpr bool MEASURES = Segments::SCALED > 0;
    __shared__ Segments::Shared shared;
    __shared__ u32 logged;
    p.context.begin();
    const u32 pass = p.context.pass;
    const bool measuring = MEASURES && pass == 1;
    auto* const cells = static_cast<Segments::Cells*>(p.context.scratch);
    const Segments table = {shared, cells, p.segments, u32(p.spread), int(p.bits), measuring};
    const Index thread = Index(blockIdx.x) * THREADS + threadIdx.x, threads = Index(gridDim.x) * THREADS;
    Faults faults;

    if (pass == 0) {
        u64* const words = static_cast<u64*>(p.context.scratch);
#pragma unroll 1
        for (u64 word = thread; word < u64(p.segments) * (CELL_BYTES / 8); word += threads) words[word] = 0;
    } else if (pass + 1 == p.context.passes) {
#pragma unroll 1
        for (Index segment = thread; segment < p.segments; segment += threads) {
            finish_one(p.epilogue, segment, Folds::finish(table.total(segment)), faults);
        }
    } else {
        Run* const logs = reinterpret_cast<Run*>(cells + p.segments);
        Run* const log = logs + blockIdx.x * p.log_length;
        u32* const length = reinterpret_cast<u32*>(logs + gridDim.x * p.log_length) + blockIdx.x;
        if (threadIdx.x == 0) logged = MEASURES && !measuring ? *length : 0;
        table.open();
        if (MEASURES && !measuring && logged <= p.log_length) {
#pragma unroll 1
            for (u32 n = threadIdx.x; n < logged; n += THREADS) table.deposit(Run(log[n]));
        } else {
            bool logs_runs = measuring;
            walk(p, faults, [&](const Run& run) {
                if (logs_runs) {
                    const u32 n = atomicAdd(&logged, 1);
                    logs_runs = n < p.log_length;
                    if (logs_runs) log[n] = run;
                }
                table.deposit(run);
            });
        }
        table.close();
        if (measuring && threadIdx.x == 0) *length = logged;
    }
    faults.report(p.context);
}
