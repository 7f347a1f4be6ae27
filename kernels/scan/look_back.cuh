// Prefixes across a grid, in one launch. Each block has a tile, and all its threads hold the state of those before it.
#pragma once
#include "scan/prefix.cuh"

// Nanoseconds before the first look at a letter, and between looks. Many blocks read each, and looking too soon holds
// up the one that writes it.
constexpr u32 FIRST_NAP = 800, NAP = 100;

// A state on its way between blocks, zero until it is posted. Each word has a flag of its own, so no fence is needed.
template <class State> struct alignas(16) Letter {
    static constexpr int PAIRS = (sizeof(State) + 7) / 8;
    u64 words[2 * PAIRS];

    __forceinline__ void post(State state) {
        u32 parts[2 * PAIRS] = {};
        memcpy(parts, &state, sizeof state);
        UNROLLED(i, PAIRS) {
            const u64 low = 1ull << 32 | parts[2 * i], high = 1ull << 32 | parts[2 * i + 1];
            asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" : : "l"(words + 2 * i), "l"(low), "l"(high) : "memory");
        }
    }

    __forceinline__ State await() const {
        u32 parts[2 * PAIRS];
        __nanosleep(FIRST_NAP);
        for (;;) {
            u32 posted = 1;
            UNROLLED(i, PAIRS) {
                u64 low, high;
                asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(words + 2 * i) : "memory");
                parts[2 * i] = low, parts[2 * i + 1] = high, posted &= (low & high) >> 32;
            }
            if (posted) break;
            __nanosleep(NAP);
        }
        State state;
        memcpy(&state, parts, sizeof state);
        return state;
    }
};

// Posts a tile's state, and returns that of the tiles from `first` up to it. The whole block calls this, once.
//
// Tiles are the leaves of a tree with 32 children to a node, and the last tile under a node posts the node's state.
// A prefix is the earlier siblings at each level, which a warp each reads: always the same terms, and no chain of waits.
// A state covers only the line that its last element is in; `continues` says that this tile's began before the tile.
template <class R>
__forceinline__ typename R::State look_back(void* zeroed, u32 tile, u32 first, typename R::State own, bool continues) {
    using State = typename R::State;
    constexpr int LEVELS = 7;
    static_assert(LEVELS <= WARPS);
    __shared__ State siblings[WARPS];
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const auto letters = [&](u32 level) {
        auto* start = static_cast<Letter<State>*>(zeroed);
        for (u32 below = 0; below < level; ++below) start += gridDim.x >> 5 * below;
        return start;
    };
    if (threadIdx.x == 0) letters(0)[tile].post(own);

    State state = R::identity();
    if (warp < LEVELS && first >> 5 * warp < tile >> 5 * warp) {
        const u32 node = tile >> 5 * warp, sibling = node / 32 * 32 + lane;
        if (sibling < node && sibling >= first >> 5 * warp) state = letters(warp)[sibling].await();
        state = merge_warp<R>(state);
    }
    if (lane == 0) siblings[warp] = state;
    const auto close = [&](u32 level) {
        if (continues) own = R::merge(siblings[level], own);
        letters(level + 1)[tile >> 5 * (level + 1)].post(own);
    };
    // The lowest nodes are too many to let each wait for the one before it.
    if (threadIdx.x == 0 && tile % 32 == 31) close(0);
    __syncthreads();
    if (threadIdx.x == 0) {
        for (u32 level = 1; level + 1 < LEVELS && (tile + 1) % (32u << 5 * level) == 0; ++level) close(level);
    }
    state = siblings[0];
    for (u32 level = 1; level < LEVELS && tile >> 5 * level != 0; ++level) state = R::merge(siblings[level], state);
    return state;
}
