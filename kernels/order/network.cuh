// Sorts lines that fit in a block with a network of comparisons, whose time does not depend on the data. With
// SELECTS it keeps one rank of each.
//
// Lines are padded to a power of two, and a tile holds as many as fit. Each thread has ITEMS neighbours in registers.
// A tile passes through shared memory both ways, so that loads and stores follow memory: along the lines, or across
// them with LOADS_ACROSS and STORES_ACROSS. POSITIONS says that the epilogue wants to know where each value was.
#pragma once
#include "order/keys.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index lines, length;
    // Log2 of the padded length.
    Index width;
    Rank rank;
};

constexpr int log2_of(int n) { return n > 1 ? 1 + log2_of(n / 2) : 0; }
constexpr int TILE = THREADS * ITEMS;

// A network is not stable. But the only equal values that can be told apart are zeros and NaNs, and floats leave
// enough keys unused to give each of those its own, from its position and its sign.
constexpr bool TAGS = is_float<Value> && !SELECTS;
constexpr Key TAG_ROOM = 2 * TILE, ZERO_TAGS = TOP_BIT - TAG_ROOM, NAN_TAGS = LAST_KEY - 2 * TAG_ROOM + 1;

template <class T> __forceinline__ Key tagged_key(T value, u32 position) {
    const Key key = key_of(value);
    if constexpr (TAGS) {
        const Key tag = 2 * position + (bit_cast<Key>(value) >> (KEY_BITS - 1));
        return value < 0 ? key - TAG_ROOM : value > 0 ? key : (value == 0 ? ZERO_TAGS : NAN_TAGS) + tag;
    } else {
        return key;
    }
}

template <class T = Value> __forceinline__ T untagged_value(Key key) {
    if constexpr (TAGS) {
        const Key sign = key << (KEY_BITS - 1);
        if (key >= NAN_TAGS) return bit_cast<T>(Key((TOP_BIT - 1) | sign));
        if (key - ZERO_TAGS < TAG_ROOM) return bit_cast<T>(sign);
        return value_of(key < ZERO_TAGS ? key + TAG_ROOM : key);
    } else {
        return value_of(key);
    }
}

// What the network moves: a key, with its position if POSITIONS.
struct Bare {
    Key bits;
    static Bare of(Key key, u32) { return {key}; }
    Key key() const { return bits; }
    u32 position() const { return 0; }
    Bare kept(Bare other, bool lower) const { return {lower ? min(bits, other.bits) : max(bits, other.bits)}; }
};

struct Packed {
    u64 bits;
    static Packed of(u64 key, u32 position) { return {key << 32 | position}; }
    Key key() const { return bits >> 32; }
    u32 position() const { return bits; }
    bool operator<(Packed other) const { return bits < other.bits; }
    Packed kept(Packed other, bool lower) const { return (other < *this) == lower ? other : *this; }
};

struct Paired {
    u32 high, low, index;
    static Paired of(u64 key, u32 position) { return {u32(key >> 32), u32(key), position}; }
    Key key() const { return u64(high) << 32 | low; }
    u32 position() const { return index; }
    bool operator<(Paired other) const { return (key() < other.key()) | ((key() == other.key()) & (index < other.index)); }
    Paired kept(Paired other, bool lower) const { return (other < *this) == lower ? other : *this; }
};

using Word = Either<!POSITIONS, Bare, Either<sizeof(Key) == 4, Packed, Paired>>;

template <class W> __forceinline__ void order(W& a, W& b) {
    const W low = a, high = b;
    if constexpr (POSITIONS) {
        const bool swaps = high < low;
        a = swaps ? high : low, b = swaps ? low : high;
    } else {
        a = low.kept(high, true), b = low.kept(high, false);
    }
}

// One spare word for each thread keeps their runs in different banks.
__shared__ Word table[TILE + THREADS];
__forceinline__ Word& slot(u32 index) { return table[index + index / ITEMS]; }
__forceinline__ Word* run_of(u32 thread) { return table + thread * (ITEMS + 1); }

// Batcher's odd-even merge sort of each aligned run of up to 2^`width` words.
__forceinline__ void sort_own(Word (&words)[ITEMS], u32 width) {
    for_each<log2_of(ITEMS)>([&](auto level) {
        constexpr int HALF = 1 << level.VALUE;
        if (level.VALUE >= width) return;
        for_each<level.VALUE + 1>([&](auto step) {
            constexpr int GAP = HALF >> step.VALUE, SKIP = GAP % HALF;
            UNROLLED(i, ITEMS - GAP) {
                if (i >= SKIP && (i - SKIP) / GAP % 2 == 0 && i / (2 * HALF) == (i + GAP) / (2 * HALF)) order(words[i], words[i + GAP]);
            }
        });
    });
}

// Compares each word with one of the thread whose number differs by `mask`: the same one, or its MIRROR image.
template <bool MIRROR> __forceinline__ void exchange(Word (&words)[ITEMS], u32 mask) {
    const bool lower = threadIdx.x < (threadIdx.x ^ mask);
    if (mask < 32) {
        UNROLLED(i, ITEMS / 2) {
            Word &front = words[i], &back = words[ITEMS - 1 - i];
            const Word first = shuffle_xor(front, mask), last = shuffle_xor(back, mask);
            front = front.kept(MIRROR ? last : first, lower), back = back.kept(MIRROR ? first : last, lower);
        }
    } else {
        UNROLLED(i, ITEMS) run_of(threadIdx.x)[i] = words[i];
        __syncthreads();
        UNROLLED(i, ITEMS) words[i] = words[i].kept(run_of(threadIdx.x ^ mask)[MIRROR ? ITEMS - 1 - i : i], lower);
        __syncthreads();
    }
}

// Sorts each line of the table. The whole block calls this.
__forceinline__ void sort_table(u32 width) {
    Word words[ITEMS];
    __syncthreads();
    UNROLLED(i, ITEMS) words[i] = run_of(threadIdx.x)[i];
    sort_own(words, width);
    // Bitonic merges, of the runs of twice as many threads each time.
#pragma unroll 1
    for (u32 threads = 2; threads * ITEMS <= 1 << width; threads *= 2) {
        exchange<true>(words, threads - 1);
#pragma unroll 1
        for (u32 mask = threads / 4; mask > 0; mask /= 2) exchange<false>(words, mask);
        for_each<log2_of(ITEMS)>([&](auto step) {
            constexpr int GAP = ITEMS / 2 >> step.VALUE;
            UNROLLED(i, ITEMS - GAP) if ((i & GAP) == 0) order(words[i], words[i + GAP]);
        });
    }
    UNROLLED(i, ITEMS) run_of(threadIdx.x)[i] = words[i];
    __syncthreads();
}

KERNEL(Params) {
    p.context.begin();
    const u32 width = p.width, height = log2_of(TILE) - width, length = p.length;
    const Index first_line = Index(blockIdx.x) << height;
    const u32 lines = min(p.lines - first_line, Index(1) << height);
    struct Cell {
        u32 line, index;
    };
    // The thread's nth cell of the tile.
    const auto cell = [&](u32 n, bool across) {
        const u32 i = n * THREADS + threadIdx.x;
        return across ? Cell{i & ((1 << height) - 1), i >> height} : Cell{i >> width, i & ((1 << width) - 1)};
    };
    const auto word = [&](u32 n, bool across) -> Word& {
        return across ? slot(cell(n, true).line << width | cell(n, true).index) : (&slot(threadIdx.x))[n * (THREADS + THREADS / ITEMS)];
    };

    Faults faults;
    const auto place = [&](u32 n) {
        const Cell at = cell(n, LOADS_ACROSS);
        return Place{first_line + min(at.line, lines - 1), min(at.index, length - 1)};
    };
    read_each<ITEMS, BATCH>(p.body, faults, place, [&](u32 n, Value value) {
        const u32 index = cell(n, LOADS_ACROSS).index;
        word(n, LOADS_ACROSS) = Word::of(index < length ? tagged_key(value, index) : LAST_KEY, index);
    });
    sort_table(width);

    if constexpr (SELECTS) {
#pragma unroll 1
        for (u32 line = threadIdx.x; line < lines; line += THREADS) {
            const auto key = [&](u32 index) { return slot(line << width | index).key(); };
            u32 count = length;
            if (is_float<Value> && key(length - 1) == LAST_KEY) {
                count = 0;
                for (u32 step = 1 << width >> 1; step > 0; step /= 2) count += key(count + step - 1) != LAST_KEY ? step : 0;
            }
            const u32 rank = p.rank.among(count), next = rank + 1 < count ? rank + 1 : rank;
            finish_one(p.epilogue, first_line + line, statistics({value_of(key(rank)), 0, value_of(key(next)), count}), faults);
        }
    } else {
#pragma unroll 4
        for (u32 n = 0; n < ITEMS; ++n) {
            const Cell at = cell(n, STORES_ACROSS);
            const Word sorted = word(n, STORES_ACROSS);
            if (at.line >= lines || at.index >= length) continue;
            finish_at(p.epilogue, {first_line + at.line, at.index}, {untagged_value(sorted.key()), sorted.position()}, faults);
        }
    }
    faults.report(p.context);
}
