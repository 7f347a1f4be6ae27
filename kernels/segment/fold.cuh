// Folds each value into the segment that its key names.
//
// The row-major index is seen as rows of `columns` packs. Each thread walks down one column for `height` rows, and
// merges values in registers for as long as their key stays the same. Those runs go to the block's table. Without
// RUNS the only fold is a count, and each value goes there by itself.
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

static_assert(sizeof(KeyedRun) == 8 * (FOLDS + 1));

// Whether this thread should call `Table::deposit`.
inline bool takes_part(bool wanted) { return STAGED ? __any_sync(WHOLE_WARP, wanted) : wanted; }

// Calls `emit(run, true)` with each of this thread's runs.
//
// Two runs are open at a time, since a column of packs may lie on the border of two regions. A value that has no
// segment ends neither.
template <class Emit> __forceinline__ void walk(const Params& p, Faults& faults, Emit emit) {
    constexpr int LANES = Pack<Body>::LANES;
    const Index thread = Index(blockIdx.x) * THREADS + threadIdx.x, band = p.columns.divide(thread);
    const Index pitch = p.columns.value * LANES;
    Index first = band * p.height * pitch + (thread - band * p.columns.value) * LANES;
    const Index end = min(first + p.height * pitch, p.size);
    if (!takes_part(first < end)) return;

    const Body::Row row = p.body.row(0);
    KeyedRun run = {Folds::identity(), p.segments}, other = run;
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
                const Index key = get<0>(items).key;
                const bool counts = lane < packs[u].live && u64(get<0>(items).key) < p.segments;
                if constexpr (!RUNS) {
                    // What does not count goes to a spare slot, which is quicker than a branch.
                    get<0>(run.states) = 1, run.segment = counts & bool(get<0>(items).value) ? key : p.segments;
                    emit(run, true);
                    continue;
                }
                if (takes_part(counts && key != run.segment)) {
                    if (counts && key != run.segment) {
                        const KeyedRun last = run;
                        run = other, other = last;
                    }
                    const bool starts = counts && key != run.segment, ends = starts && run.segment != p.segments;
                    if (takes_part(ends)) emit(run, ends);
                    if (starts) run = {Folds::identity(), key};
                }
                if (counts) for_each<FOLDS>([&](auto k) { Folds::Nth<k.VALUE>::add(get<k.VALUE>(run.states), get<k.VALUE>(items)); });
            }
        }
    };
#pragma unroll 1
    for (; takes_part(first < end); first += UNROLL * pitch) {
        // Masks are worth a second copy of the loop only where it is short.
        if (!RUNS && first + (UNROLL - 1) * pitch + LANES <= p.size) round(Constant<true>{});
        else round(Constant<false>{});
    }
#pragma unroll 1
    for (int open = RUNS ? 2 : 0; open > 0; --open, run = other) emit(run, run.segment != p.segments);
}

KERNEL(Params) {
    constexpr bool MEASURES = SCALED > 0;
    __shared__ Table::Shared shared;
    __shared__ u32 logged;
    p.context.begin();
    const u32 pass = p.context.pass;
    const bool measuring = MEASURES && pass == 1;
    Cell* const cells = static_cast<Cell*>(p.context.scratch);
    const Table table = {shared, cells, p.segments, u32(p.spread), int(p.bits), measuring};
    const Index thread = Index(blockIdx.x) * THREADS + threadIdx.x, threads = Index(gridDim.x) * THREADS;
    Faults faults;

    if (pass == 0) {
        u64* const words = static_cast<u64*>(p.context.scratch);
#pragma unroll 1
        for (u64 word = thread; word < u64(p.segments) * (CELL_BYTES / 8); word += threads) words[word] = 0;
    } else if (pass + 1 == p.context.passes) {
#pragma unroll 1
        for (Index segment = thread; segment < p.segments; segment += threads) {
            finish_one(p.epilogue, segment, Folds::finish(cells[segment].total(p.bits)), faults);
        }
    } else {
        KeyedRun* const logs = reinterpret_cast<KeyedRun*>(cells + p.segments);
        KeyedRun* const log = logs + blockIdx.x * p.log_length;
        u32* const length = reinterpret_cast<u32*>(logs + gridDim.x * p.log_length) + blockIdx.x;
        if (threadIdx.x == 0) logged = MEASURES && !measuring ? *length : 0;
        table.open();
        if (MEASURES && !measuring && logged <= p.log_length) {
#pragma unroll 1
            for (u32 n = threadIdx.x; takes_part(n < logged); n += THREADS) table.deposit(KeyedRun(log[min(n, logged - 1)]), n < logged);
        } else {
            bool logs_runs = measuring;
            walk(p, faults, [&](const KeyedRun& run, bool wanted) {
                if (wanted && logs_runs) {
                    const u32 n = atomicAdd(&logged, 1);
                    logs_runs = n < p.log_length;
                    if (logs_runs) log[n] = run;
                }
                table.deposit(run, wanted);
            });
        }
        table.close();
        if (measuring && threadIdx.x == 0) *length = logged;
    }
    faults.report(p.context);
}
