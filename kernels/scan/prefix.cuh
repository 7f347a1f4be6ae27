// Prefixes across a warp, a block and a grid. Every order is fixed, so results repeat.
#pragma once
#include "collective.cuh"
#include "nest.cuh"

constexpr int WARPS = THREADS / 32;

// The same value, hidden from the compiler, which would otherwise spend registers on keeping what it derived earlier.
template <class T> __forceinline__ Item<T> opaque(Item<T> item) {
    if constexpr (sizeof(T) == 4) {
        u32 word = bit_cast<u32>(item.value);
        asm volatile("" : "+r"(word));
        item.value = bit_cast<T>(word);
    }
    return item;
}

// `move` shuffles one word. The whole warp calls this, and the three below.
template <class T, class Move> __forceinline__ T shuffle_words(T value, Move move) {
    static_assert(sizeof(T) % 4 == 0);
    u32 words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(T));
    UNROLLED(i, sizeof(T) / 4) words[i] = move(words[i]);
    memcpy(&value, words, sizeof(T));
    return value;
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

// A state on its way between blocks, zero until it is posted. Each word has a flag of its own, so no fence is needed.
template <class State> struct Letter {
    static constexpr int WORDS = sizeof(State) / 4;
    volatile u64 words[WORDS];

    __forceinline__ void post(State state) {
        u32 parts[WORDS];
        memcpy(parts, &state, sizeof state);
        UNROLLED(i, WORDS) words[i] = 1ull << 32 | parts[i];
    }

    __forceinline__ State await() const {
        u32 parts[WORDS], posted;
        do {
            posted = 1;
            UNROLLED(i, WORDS) {
                const u64 word = words[i];
                parts[i] = word, posted &= word >> 32;
            }
        } while (!posted);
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
