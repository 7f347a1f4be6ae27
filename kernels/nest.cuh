// What a generated nest builds on, and how kernels run one.
//
// The generated source defines `Body`, and `Epilogue` if the loop shape has one. Each has:
//   space, operands, scalars   its arguments
//   Loaded                     a tuple with each operand's share of a pack
//   Outputs                    a tuple with an `Item` for each store or fold
//   Row, row(outer)            all that depends on the outer index alone: origins, and loads that never move
//   fetch(row, cursor)         issues a pack's other loads
//   settle(loaded)             waits for them
//   compute(read, folded, faults)            runs the program for one element
//   write<STREAMING>(row, cursor, outputs)   stores a pack
//
// With an epilogue it also defines `Folds`, the `Reducers` of the body's outputs. A constant that no file here defines
// comes from there too: THREADS in a block, MIN_BLOCKS on a multiprocessor, FAULTS for the number of fault words, and
// each kernel's own, which its header explains and its planner in src/cuda/ sets.
#pragma once
#include "operand.cuh"
#include "ops.cuh"

// A value on its way to a store, with its index, or to a reducer, with its key.
template <class T> struct Item {
    T value;
    i64 key;
    bool skip;
};

// What every kernel gets besides its nests and its geometry.
struct Context {
    // The step's fault words, in host memory.
    i64* faults;
    void* scratch;
    // All zero between kernels.
    u32* counters;
    u32 pass, passes;

    // Every thread calls this before it touches global memory. From sm_90 on, a kernel starts while the one before it is
    // still running, and waits here.
    void begin() const {
#if __CUDA_ARCH__ >= 900
        asm volatile("griddepcontrol.launch_dependents;");
        asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    }
};

// A thread's indices out of range. They wait in registers: with a store in a loop, no load could be hoisted out of it.
struct Faults {
    i64 words[FAULTS + 1] = {};

    // A `WORD` of -1 records nothing.
    template <int WORD> i64 bound(i64 index, i64 extent) {
        const i64 position = index < 0 ? index + extent : index;
        const bool inside = u64(position) < u64(extent);
        if constexpr (WORD >= 0) words[WORD] = inside ? words[WORD] : index;
        return inside ? position : 0;
    }

    // Every thread calls this last.
    void report(const Context& context) const {
        UNROLLED(word, FAULTS) if (words[word] != 0) context.faults[word] = words[word];
    }
};

// Gives a program one lane of a pack.
template <class Loaded> struct Lane {
    const Loaded& loaded;
    int lane;
    bool live;

    template <int K> auto operand() const { return get<K>(loaded)[lane]; }
};

// One thread's pack of a nest, from its loads to its stores.
template <class Nest> struct Pack {
    static constexpr int LANES = Nest::Loops::LANES;
    using Outputs = typename Nest::Outputs;
    using Row = typename Nest::Row;

    Row row;
    Cursor at;
    // How many lanes are wanted; 0 for a pack past the end.
    int live;
    typename Nest::Loaded loaded;

    // Starts on the pack at `inner`, of the elements before `end`, which is not 0. A pack past the end reads the
    // first element instead, which keeps branches away from the loads.
    __forceinline__ void fetch(const Nest& nest, const Row& in, Index inner, Index end) {
        live = inner < end ? min(end - inner, Index(LANES)) : 0;
        row = in, at = {live > 0 ? inner : 0, max(live, 1)};
        loaded = nest.fetch(row, at);
    }

    // Likewise for a pack that is known to be whole, which needs no masks.
    __forceinline__ void fetch_whole(const Nest& nest, const Row& in, Index inner) {
        live = LANES, row = in, at = {inner, LANES};
        loaded = nest.fetch(row, at);
    }

    __forceinline__ void settle() { Nest::settle(loaded); }

    template <class Folded> __forceinline__ Outputs compute(const Nest& nest, int lane, Folded folded, Faults& faults) const {
        return nest.compute(Lane<typename Nest::Loaded>{loaded, lane, lane < at.count}, folded, faults);
    }

    // Computes and stores the pack. `folded(lane)` gives an epilogue the results of the folds.
    template <bool STREAMING = false, class Folded> __forceinline__ void finish(const Nest& nest, Faults& faults, Folded folded) {
        if (live == 0) return;
        settle();
        Outputs outputs[LANES];
        UNROLLED(lane, LANES) outputs[lane] = compute(nest, lane, folded(lane), faults);
        nest.template write<STREAMING>(row, at, outputs);
    }

    __forceinline__ void finish(const Nest& nest, Faults& faults) {
        finish(nest, faults, [](int) { return 0; });
    }
};

// Runs an epilogue for one result.
template <class Nest, class Folded> __forceinline__ void finish_one(const Nest& nest, Index index, Folded folded, Faults& faults) {
    static_assert(Nest::Loops::LANES == 1);
    Pack<Nest> pack;
    pack.fetch_whole(nest, nest.row(0), index);
    pack.finish(nest, faults, [&](int) { return folded; });
}

#define KERNEL(Params) extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS) KERNEL_NAME(const __grid_constant__ Params p)
