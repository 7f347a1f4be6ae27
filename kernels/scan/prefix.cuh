// Prefixes across a warp and a block. Every order is fixed, so results repeat.
#pragma once
#include "collective.cuh"

constexpr int WARPS = THREADS / 32;

// The whole warp calls this, and holds the result. `R::merge` commutes.
template <class R> __forceinline__ typename R::State merge_warp(typename R::State state) {
    UNROLLED(step, 5) state = R::merge(state, shuffle_xor(state, 1 << step));
    return state;
}

// The sum of the integers of the threads before this one. The whole block calls this.
template <class T> __forceinline__ T sum_before(T own) {
    __shared__ T totals[WARPS];
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    T sum = own;
    UNROLLED(step, 5) {
        const T earlier = shuffle_up(sum, 1 << step);
        if (lane >= 1 << step) sum += earlier;
    }
    __syncthreads();
    if (lane == 31) totals[warp] = sum;
    __syncthreads();
    UNROLLED(w, WARPS - 1) if (w < warp) sum += totals[w];
    return sum - own;
}

// Numbers the blocks in the order in which they start, so that a block only ever waits for ones that are running.
// The whole block calls this, once. The counter is left at zero.
__forceinline__ u32 take_ticket(u32* counter) {
    __shared__ u32 ticket;
    if (threadIdx.x == 0) ticket = atomicInc(counter, gridDim.x - 1);
    __syncthreads();
    return ticket;
}
