// Sorts long lines by one byte of their keys in each launch, lowest first, reading and writing each value once.
//
// A block orders a tile in shared memory, and learns where each digit's values go by looking back at the tiles
// before it, with a thread for each digit. The first launch reads the body and the last runs the epilogue.
// Each thread has ITEMS values, and with POSITIONS carries along where each was at first.
#pragma once
#include "order/keys.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index lines, length;
    // In a line.
    Divisor tiles;
};

constexpr int DIGITS = sizeof(Value), TILE = THREADS * ITEMS;
static_assert(THREADS == 256);

// A tile's status for a digit is zero until it is its own count, and then where the next tile's values go.
constexpr Index OWN = Index(1) << (8 * sizeof(Index) - 2), TOTAL = 2 * OWN;

// Statuses that are read at once.
constexpr int WINDOW = 4;

// The parts of scratch, in order. Launches alternate between two of each but the first.
struct Scratch {
    const Index* counts;
    Index *statuses, *positions;
    Value* values;

    __forceinline__ Scratch(const Params& p, u32 side) {
        const u64 size = u64(p.lines) * p.length, tiles = u64(gridDim.x) * 256;
        const u64 room = (size + 63) / 64 * 64;
        Index* const start = static_cast<Index*>(p.context.scratch);
        Index* const first_status = start + u64(p.lines) * DIGITS * 256;
        Index* const first_position = first_status + 2 * tiles;
        counts = start, statuses = first_status + side * tiles, positions = first_position + side * room;
        values = reinterpret_cast<Value*>(first_position + (POSITIONS ? 2 * room : 0)) + side * room;
    }
};

// The lanes of the warp that have the same digit. Unlike `match.any`, this is as quick when they all differ.
__forceinline__ u32 peers_of(u32 digit) {
    u32 peers = WHOLE_WARP;
    UNROLLED(bit, 8) {
        u32 same;
        asm volatile(
            "{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
            : "=r"(same)
            : "r"(digit & 1 << bit));
        peers &= same;
    }
    return peers;
}

// Where a digit's values go, from the statuses of the `earlier` tiles of the line, which are before `status`.
__forceinline__ Index look_back(const volatile Index* status, u32 earlier) {
    Index sum = 0;
    for (u32 done = 0;;) {
        Index window[WINDOW];
        UNROLLED(i, WINDOW) window[i] = *(status - u64(min(done + i + 1, earlier)) * 256);
        UNROLLED(i, WINDOW) {
            if (window[i] == 0) break;
            sum += window[i] & (OWN - 1), ++done;
            if (window[i] & TOTAL) return sum;
        }
    }
}

KERNEL(Params) {
    __shared__ Value sorted[TILE];
    __shared__ Index sorted_positions[POSITIONS ? TILE : 1];
    // For each warp and digit: a count, and then the next slot of `sorted`.
    __shared__ u32 slots[WARPS][256];
    // For each digit, what turns a slot into a place in the line.
    __shared__ Index shifts[256];
    UNROLLED(w, WARPS) slots[w][threadIdx.x] = 0;
    p.context.begin();
    const u32 tile = take_ticket(p.context.counters), pass = p.context.pass;
    const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32, first = warp * 32 * ITEMS + lane;
    const Index line = p.tiles.divide(tile), earlier = tile - line * p.tiles.value, start = earlier * TILE;
    const u32 count = min(p.length - start, Index(TILE));
    const auto digit_of = [&](Value value) { return u32(key_of(value) >> 8 * pass) & 255; };
    const Scratch to(p, pass % 2), from(p, 1 - pass % 2);

    // Padding has the last key, so it stays last. It spoils only the status of a line's last tile, which no one reads.
    Faults faults;
    Value values[ITEMS];
    Index positions[ITEMS];
    if (pass == 0) {
        const auto place = [&](u32 n) { return Place{line, start + min(first + 32 * n, count - 1)}; };
        read_each<ITEMS, BATCH>(p.body, faults, place, [&](u32 n, Value value) { sorted[first + 32 * n] = value; });
        UNROLLED(n, ITEMS) values[n] = first + 32 * n < count ? sorted[first + 32 * n] : value_of(LAST_KEY);
        UNROLLED(n, ITEMS) positions[n] = start + first + 32 * n;
    } else {
        const u64 source = u64(line) * p.length + start + first;
        UNROLLED(n, ITEMS) values[n] = first + 32 * n < count ? from.values[source + 32 * n] : value_of(LAST_KEY);
        UNROLLED(n, ITEMS) positions[n] = POSITIONS && first + 32 * n < count ? from.positions[source + 32 * n] : 0;
    }
    // Four to a register.
    u32 digits[(ITEMS + 3) / 4] = {};
    const auto own_digit = [&](int n) { return __byte_perm(digits[n / 4], 0, 0x4440 + n % 4); };
    UNROLLED(n, ITEMS) {
        const u32 half = key_of(values[n]) >> (DIGITS > 4 ? pass / 4 * 32 : 0), nibble = 4 * (n % 4);
        digits[n / 4] = __byte_perm(digits[n / 4], half, (0x3210 & ~(15 << nibble)) | (4 + pass % 4) << nibble);
        atomicAdd(&slots[warp][__byte_perm(half, 0, 0x4440 + pass % 4)], 1);
    }
    __syncthreads();

    u32 own = 0;
    UNROLLED(w, WARPS) own += slots[w][threadIdx.x];
    const u64 entry = u64(tile) * 256 + threadIdx.x;
    volatile Index* const status = to.statuses + entry;
    Index target = 0;
    if (earlier == 0) target = sum_before(to.counts[(u64(line) * DIGITS + pass) * 256 + threadIdx.x]);
    *status = earlier == 0 ? TOTAL | (target + own) : OWN | own;
    from.statuses[entry] = 0;
    const u32 first_slot = sum_before(own);
    u32 slot = first_slot;
    UNROLLED(w, WARPS) {
        const u32 taken = slots[w][threadIdx.x];
        slots[w][threadIdx.x] = slot, slot += taken;
    }
    __syncthreads();

    UNROLLED(n, ITEMS) {
        const u32 digit = own_digit(n), peers = peers_of(digit);
        const u32 slot = slots[warp][digit] + __popc(peers & ((1u << lane) - 1));
        __syncwarp();
        if (peers >> lane == 1) slots[warp][digit] = slot + 1;
        __syncwarp();
        sorted[slot] = values[n];
        if constexpr (POSITIONS) sorted_positions[slot] = positions[n];
    }
    if (earlier > 0) {
        target = look_back(status, earlier);
        *status = TOTAL | (target + own);
    }
    shifts[threadIdx.x] = target - first_slot;
    __syncthreads();

    const auto drain = [&](auto write) {
#pragma unroll 4
        for (u32 i = threadIdx.x; i < count; i += THREADS) {
            write(shifts[digit_of(sorted[i])] + i, sorted[i], POSITIONS ? sorted_positions[i] : 0);
        }
    };
    if (pass + 1 == DIGITS) {
        drain([&](Index index, Value value, Index position) { finish_at(p.epilogue, {line, index}, {value, i64(position)}, faults); });
    } else {
        const u64 origin = u64(line) * p.length;
        drain([&](Index index, Value value, Index position) {
            (to.values + origin)[index] = value;
            if constexpr (POSITIONS) (to.positions + origin)[index] = position;
        });
    }
    faults.report(p.context);
}
