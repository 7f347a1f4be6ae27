// Work that a warp, a block or several blocks do together. Every order is fixed, so results repeat.
#pragma once
#include "tuple.cuh"
#include "types.cuh"

constexpr u32 WHOLE_WARP = ~0u;

// `move` shuffles one word. The whole warp calls this, and the four below.
template <class T, class Move> __forceinline__ T shuffle_words(T value, Move move) {
    static_assert(sizeof(T) % 4 == 0);
    u32 words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(T));
    UNROLLED(i, sizeof(T) / 4) words[i] = move(words[i]);
    memcpy(&value, words, sizeof(T));
    return value;
}

template <class T> __forceinline__ T shuffle_down(T value, u32 distance) {
    return shuffle_words(value, [&](u32 word) { return __shfl_down_sync(WHOLE_WARP, word, distance); });
}

template <class T> __forceinline__ T shuffle_up(T value, u32 distance) {
    return shuffle_words(value, [&](u32 word) { return __shfl_up_sync(WHOLE_WARP, word, distance); });
}

template <class T> __forceinline__ T shuffle_xor(T value, u32 mask) {
    return shuffle_words(value, [&](u32 word) { return __shfl_xor_sync(WHOLE_WARP, word, mask); });
}

template <class T> __forceinline__ T shuffle_from(T value, u32 lane) {
    return shuffle_words(value, [&](u32 word) { return __shfl_sync(WHOLE_WARP, word, lane); });
}

// Merges the states of each aligned group of `lanes` threads, a power of two up to the block's size. The whole
// block calls this, and the first thread of each group holds the result.
template <class R, bool UNROLL_MERGE> __forceinline__ typename R::States merge_group(typename R::States states, u32 lanes) {
    const auto across_warp = [&](u32 width) {
#pragma unroll(UNROLL_MERGE ? 5 : 1)
        for (u32 distance = 1; distance < width; distance *= 2) states = R::merge(states, shuffle_down(states, distance));
    };
    across_warp(min(lanes, 32));
    if (lanes > 32) {
        __shared__ typename R::States warps[THREADS / 32];
        const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        if (lane == 0) warps[warp] = states;
        __syncthreads();
        states = warps[(warp + lane) % (THREADS / 32)];
        across_warp(lanes / 32);
        __syncthreads();
    }
    return states;
}

// Merges every `step`-th state from `first` on. One thread calls this.
template <class R> __forceinline__ typename R::States merge_strided(const typename R::States* states, u32 first, u32 count, u32 step) {
    typename R::States merged = R::identity();
#pragma unroll(sizeof(merged) <= 16 ? 4 : 1)
    for (u32 i = first; i < count; i += step) merged = R::merge(merged, states[i]);
    return merged;
}

// The whole block calls this once it has written its partial results. It is true in the last of the `blocks` that
// share `counter`, which may then read them all. The counter is left at zero.
__forceinline__ bool is_last_to_arrive(u32* counter, u32 blocks) {
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicInc(counter, blocks - 1) == blocks - 1;
        __threadfence();
    }
    return __syncthreads_or(last);
}
