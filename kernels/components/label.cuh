// Numbers the connected components of a mask, in the row-major order of their first pixels.
//
// The mask is packed into words of 32 pixels, and each thread has one word. Its runs of pixels, cut at the ends of
// rows, are the nodes of a forest. Each run first takes any earlier neighbour as its parent, which needs no atomics
// and leaves few trees to unite. The mask has RANK axes, and with CORNERS pixels also touch diagonally.
#pragma once
#include "components/forest.cuh"
#include "order/statistics.cuh"
#include "scan/prefix.cuh"

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index size;
    Divisor extents[RANK];
};

enum Pass {
    PACK,     // Reads the mask into words, and makes each run a root.
    LINK,     // Gives each run an earlier neighbour as its parent.
    FLATTEN,  // Points each run at its root.
    UNITE,    // Joins the trees that touch.
    COUNT,    // Counts each block's roots. The last block to finish makes running sums of the counts.
    NUMBER,   // Gives each root its number.
    WRITE     // Runs the epilogue on each pixel's number.
};

// Marks a root whose parent has been replaced by its number.
constexpr Index NUMBERED = Index(1) << (8 * sizeof(Index) - 1);

// A bit for each pixel that is set, and for each that starts a run.
struct alignas(8) Word {
    u32 pixels, starts;

    // Which of the word's runs a pixel is in.
    u32 run(u32 bit) const { return __popc(starts << (31 - bit)) - 1; }
};

// The pixels at `first - 1`, `first` and `first + 1`, and 31 more after each. Those before the mask are garbage.
struct Window {
    u32 left, middle, right;

    Window(const Word* words, Offset first) {
        const Offset word = (first - 1) >> 5;
        const u32 shift = (first - 1) & 31;
        u32 near[3];
        UNROLLED(i, 3) near[i] = word + i >= 0 && (i < 2 || shift == 31) ? words[word + i].pixels : 0;
        left = __funnelshift_r(near[0], near[1], shift), middle = __funnelshift_rc(near[0], near[1], shift + 1);
        right = shift == 31 ? __funnelshift_r(near[1], near[2], 1) : __funnelshift_rc(near[0], near[1], shift + 2);
    }
};

// Calls `visit` with how many pixels back each earlier row that touches this one is.
template <class Visit> __forceinline__ void earlier_rows(const Params& p, Index row, Visit visit) {
    // A bit for each axis: whether there is a row before this one, and after it.
    u32 before = 0, after = 0;
    Index strides[RANK] = {}, stride = p.extents[RANK - 1].value;
    UNROLLED(axis, RANK - 1) {
        const Divisor& extent = p.extents[RANK - 2 - axis];
        const Index rest = extent.divide(row), along = row - rest * extent.value;
        before |= u32(along > 0) << axis, after |= u32(along + 1 < extent.value) << axis;
        strides[axis] = stride, stride *= extent.value, row = rest;
    }
    const auto span = [&](u32 axes) {
        Index sum = 0;
        UNROLLED(axis, RANK - 1) sum += axes >> axis & 1 ? strides[axis] : 0;
        return sum;
    };
    if constexpr (!CORNERS) {
        for (u32 rest = before; rest != 0; rest &= rest - 1) visit(span(rest & -rest));
    } else {
        // Each set of axes to step back along, with each set of other axes inside its outermost to step on along.
        for (u32 back = before; back != 0; back = (back - 1) & before) {
            const u32 free = after & ~back & ((1u << (31 - __clz(back))) - 1);
            u32 on = 0;
            do visit(span(back) - span(on));
            while ((on = (on - free) & free) != 0);
        }
    }
}

// Calls `visit(node, other)` for enough of the contacts between a word's runs and earlier ones to connect them all.
template <class Visit> __forceinline__ void contacts(const Params& p, const Word* words, Index index, Visit visit) {
    const Word word = words[index];
    if (word.pixels == 0) return;
    const Divisor& width = p.extents[RANK - 1];
    const Index first = 32 * index;
    const auto touch = [&](u32 bit, Index other) { visit(first + word.run(bit), other / 32 * 32 + words[other / 32].run(other % 32)); };
    const u32 on_left = word.pixels << 1 | (index > 0 ? words[index - 1].pixels >> 31 : 0), on_right = word.pixels >> 1;
    Index row = width.divide(first), column = first - row * width.value;
    if (column > 0 && (word.pixels & on_left & 1)) touch(0, first - 1);

    for (u32 done = 0; done < 32 && word.pixels >> done != 0; ++row, column = 0) {
        const u32 length = min(Index(32 - done), width.value - column);
        const u32 own = word.pixels & (~0u >> (32 - length) << done);
        const u32 has_left = ~(u32(column == 0) << done), has_right = ~(u32(column + length == width.value) << (done + length - 1));
        done += length;
        if (own == 0) continue;
        earlier_rows(p, row, [&](Index distance) {
            const Window above(words, Offset(first) - Offset(distance));
            // A contact adds nothing if the pixel beside this one touches the same run.
            const u32 straight = own & above.middle & ~(on_left & above.left & has_left);
            const u32 slanted = CORNERS ? own & ~above.middle : 0;
            const u32 kinds[] = {slanted & above.left & has_left & ~on_left, straight, slanted & above.right & has_right & ~on_right};
            UNROLLED(kind, 3) {
                for (u32 rest = kinds[kind]; rest != 0; rest &= rest - 1) {
                    const u32 bit = __ffs(rest) - 1;
                    touch(bit, first + bit + kind - 1 - distance);
                }
            }
        });
    }
}

// The pixels of this thread's word. The whole block calls this.
__forceinline__ u32 read_pixels(const Params& p, Faults& faults) {
    constexpr int LANES = Pack<Body>::LANES, PACKS = 32 / LANES;
    __shared__ u32 packed[THREADS];
    const Body::Row row = p.body.row(0);
#pragma unroll 1
    for (u32 done = 0; done < PACKS; done += UNROLL) {
        const auto place = [&](int u) { return ((done + u) * THREADS + threadIdx.x) * LANES; };
        Pack<Body> packs[UNROLL];
        UNROLLED(u, UNROLL) packs[u].fetch(p.body, row, Index(blockIdx.x) * THREADS * 32 + place(u), p.size);
        UNROLLED(u, UNROLL) {
            packs[u].settle();
            u32 bits = 0;
            UNROLLED(lane, LANES) {
                const auto items = packs[u].compute(p.body, lane, 0, faults);
                bits |= u32(get<0>(items).value) << lane;
            }
            bits = (bits & ((1u << packs[u].live) - 1)) << place(u) % 32;
#pragma unroll
            for (int distance = 1; distance < PACKS; distance *= 2) bits |= shuffle_xor(bits, distance);
            if (place(u) % 32 == 0) packed[place(u) / 32] = bits;
        }
    }
    __syncthreads();
    return packed[threadIdx.x];
}

// Runs the epilogue on the numbers of the block's pixels. The whole block calls this.
__forceinline__ void write_numbers(const Params& p, const Word* words, const Forest& forest, Faults& faults) {
    constexpr int LANES = Pack<Epilogue>::LANES, PACKS = 32 / LANES, TOGETHER = LANES > 1 ? 2 : 8;
    const Epilogue::Row row = p.epilogue.row(0);
#pragma unroll 1
    for (u32 done = 0; done < PACKS; done += TOGETHER) {
        const auto place = [&](int u) { return Index(blockIdx.x) * THREADS * 32 + ((done + u) * THREADS + threadIdx.x) * LANES; };
        Index numbers[TOGETHER][LANES];
        UNROLLED(u, TOGETHER) {
            const Word word = words[place(u) / 32];
            UNROLLED(lane, LANES) {
                const u32 bit = place(u) % 32 + lane;
                numbers[u][lane] = word.pixels >> bit & 1 ? *forest.parent_of(place(u) / 32 * 32 + word.run(bit)) : NUMBERED;
            }
        }
        UNROLLED(u, TOGETHER) UNROLLED(lane, LANES) if (numbers[u][lane] < NUMBERED) numbers[u][lane] = *forest.parent_of(numbers[u][lane]);
        UNROLLED(u, TOGETHER) {
            Pack<Epilogue> pack;
            pack.fetch(p.epilogue, row, place(u), p.size);
            pack.finish(p.epilogue, faults, [&](int lane) { return Folds::Results{i64(numbers[u][lane] - NUMBERED)}; });
        }
    }
}

KERNEL(Params) {
    p.context.begin();
    const Index index = Index(blockIdx.x) * THREADS + threadIdx.x, count = Index(gridDim.x) * THREADS;
    Word* const words = static_cast<Word*>(p.context.scratch);
    const Forest forest = {reinterpret_cast<Index*>(words + count), count};
    // The roots in each block, and later in the blocks before it.
    Index* const block_roots = forest.parents + 32 * count;
    const auto runs = [&] { return __popc(words[index].starts); };
    const auto roots = [&] {
        u32 found = 0;
        for (u32 n = runs(); n-- > 0;) found |= u32(__ldcg(forest.parent_of(32 * index + n)) == 32 * index + n) << n;
        return found;
    };
    Faults faults;

    switch (p.context.pass) {
    case PACK: {
        const Divisor& width = p.extents[RANK - 1];
        const u32 pixels = read_pixels(p, faults);
        u32 joined = pixels << 1;
        for (Index bit = (width.divide(32 * index) + 1) * width.value - 32 * index; bit < 32; bit += width.value) joined &= ~(1u << bit);
        words[index] = {pixels, pixels & ~joined};
        for (u32 n = __popc(pixels & ~joined); n-- > 0;) *forest.parent_of(32 * index + n) = 32 * index + n;
        break;
    }
    case LINK: {
        // A hash picks among a run's neighbours. Always the same one would comb a lattice into many thin trees.
        u32 linked = 0;
        contacts(p, words, index, [&](Index node, Index other) {
            if (!(linked >> node % 32 & 1) || u32(other) * 0x9e3779b9 >> 31) *forest.parent_of(node) = other;
            linked |= 1u << node % 32;
        });
        break;
    }
    case FLATTEN: forest.flatten(index, runs()); break;
    case UNITE: contacts(p, words, index, [&](Index node, Index other) { forest.unite(node, other); }); break;
    case COUNT: {
        forest.flatten(index, runs());
        const Index own = __popc(roots()), before = sum_before(own);
        if (threadIdx.x == THREADS - 1) block_roots[blockIdx.x] = before + own;
        if (!is_last_to_arrive(p.context.counters, gridDim.x)) break;
        const u32 share = (gridDim.x + THREADS - 1) / THREADS, begin = threadIdx.x * share, end = min(begin + share, gridDim.x);
        Index total = 0;
        for (u32 block = begin; block < end; ++block) total += __ldcg(block_roots + block);
        total += sum_before(total);
        for (u32 block = end; block-- > begin;) block_roots[block] = total -= __ldcg(block_roots + block);
        break;
    }
    case NUMBER: {
        u32 rest = roots();
        Index number = block_roots[blockIdx.x] + sum_before(Index(__popc(rest)));
        for (; rest != 0; rest &= rest - 1) *forest.parent_of(32 * index + __ffs(rest) - 1) = NUMBERED | ++number;
        break;
    }
    case WRITE: write_numbers(p, words, forest, faults); break;
    }
    faults.report(p.context);
}
