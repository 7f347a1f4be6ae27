// Elementwise work where some inputs run along the rows of a matrix and the output along its columns.
//
// A block reads its tile of those inputs down the columns, and writes it to shared memory as the output lies: each
// element has the alignment that its result will have. Both sides of global memory then move whole vectors, whatever
// the extents. For that the tile's left edge is ragged, so it needs up to ALIGN - 1 more columns of input.
//
// If FLAT, a tile is whole rows that follow each other in the output, and the inner index runs over rows and
// columns. Otherwise it runs over the columns alone.
//
// OUTPUT is the operand whose alignment counts, and SKEWED says that some of its rows start off a multiple of ALIGN. Each
// input's tile has room for TILE elements, and is read READ_LANES at a time: as one vector, if READ_ALIGNED.
#pragma once

struct Params {
    Context context;
    Body body;
    Index rows, columns, height, width;
    // Elements between rows in shared memory, and further ones after every LANES rows, against bank conflicts.
    Index pitch, gap;
    // Tiles in a matrix, tiles along the side that blocks go along first, and whether that is down.
    Divisor tiles, side;
    Index down_first;
    // Columns that a tile reads, and log2 of the threads that read one together.
    Divisor read_columns;
    Index readers;
    // Packs in a line: a row of the tile or, if FLAT, all of it.
    Divisor line_packs;
};

using Operands = decltype(Body::operands);
constexpr int LANES = Pack<Body>::LANES, RANK = Body::Loops::RANK;

// The loads that a thread has in flight while staging.
constexpr int READS = 4;

template <int K> __forceinline__ auto* tile() {
    __shared__ alignas(16) typename At<K, Operands>::Element elements[TILE];
    return elements;
}

// Copies `height` rows of `count` columns, which start at `source`, to `target`. The whole block calls this.
template <class T> __forceinline__ void stage(const Params& p, const T* source, const Offset* strides, T* target, u32 height, u32 count) {
    using Down = Run<T, READ_LANES, 1, READ_ALIGNED>;
    const u32 readers = p.readers, pitch = p.pitch;
    const u32 total = (height + (READ_LANES << readers) - 1) / READ_LANES >> readers << readers;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < total * p.read_columns.value; first += READS * THREADS) {
        Down runs[READS];
        int lives[READS];
        T* targets[READS];
        UNROLLED(u, READS) {
            const u32 i = first + u * THREADS, band = p.read_columns.divide(i >> readers);
            const u32 column = (i >> readers) - band * p.read_columns.value;
            const u32 row = (band << readers | (i & ((1 << readers) - 1))) * READ_LANES;
            lives[u] = row < height && column < count ? min(height - row, READ_LANES) : 0;
            const Offset offset = Offset(row) * strides[RANK - 2] + Offset(column) * strides[RANK - 1];
            runs[u] = Down::load(source + (lives[u] > 0 ? offset : 0), max(lives[u], 1));
            targets[u] = target + (row * pitch + row / LANES * u32(p.gap) + column);
        }
        UNROLLED(u, READS) {
            runs[u].settle();
            // Whole runs skip the masks, except of bytes, where the second copy of the code costs more than it saves.
            if (READ_LANES == 8 && lives[u] == READ_LANES) UNROLLED(j, READ_LANES) targets[u][j * pitch] = runs[u][j];
            else UNROLLED(j, READ_LANES) if (j < lives[u]) targets[u][j * pitch] = runs[u][j];
        }
    }
}

KERNEL(Params) {
    p.context.begin();
    const Index matrix = p.tiles.divide(blockIdx.x), number = blockIdx.x - matrix * p.tiles.value;
    const Index slow = p.side.divide(number), fast = number - slow * p.side.value;
    const Index top = (p.down_first ? fast : slow) * p.height, left = (p.down_first ? slow : fast) * p.width;
    const u32 height = min(p.rows - top, p.height);
    const Index first_outer = FLAT ? matrix : matrix * p.rows + top, first_inner = FLAT ? top * p.columns : left;

    // How far a line's first element is past a multiple of ALIGN elements of output.
    const auto& output = get<OUTPUT>(p.body.operands);
    const u32 first_skew = u64(output.origin(p.body.space, first_outer, 0) + first_inner) / output.SIZE % ALIGN;
    const auto skew = [&](u32 line) { return SKEWED ? (first_skew + line * u32(p.pitch)) % ALIGN : 0; };
    // Where the tile's corner is in shared memory.
    const u32 corner = SKEWED ? ALIGN + first_skew : 0;

    const u32 margin = SKEWED && !FLAT && left > 0 ? ALIGN - 1 : 0;
    const u32 count = min(p.columns + margin - left, p.width + margin);
    for_each<Operands::SIZE>([&](auto k) {
        if constexpr (At<k.VALUE, Operands>::STAGED) {
            const auto& input = get<k.VALUE>(p.body.operands);
            const Offset along = (FLAT ? Offset(top) * input.strides[RANK - 2] : 0) + Offset(left - margin) * input.strides[RANK - 1];
            stage(p, input.origin(p.body.space, first_outer, 0) + along, input.strides, tile<k.VALUE>() + corner - margin, height, count);
        }
    });
    __syncthreads();

    Faults faults;
    const Index begin = FLAT ? first_inner : 0, end = FLAT ? first_inner + height * p.columns : p.columns;
    const u32 lines = FLAT ? 1 : height;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < lines * p.line_packs.value; first += UNROLL * THREADS) {
        Pack<Body> packs[UNROLL];
        UNROLLED(u, UNROLL) {
            const u32 i = first + u * THREADS, next = FLAT ? 0 : p.line_packs.divide(i), line = min(next, lines - 1);
            const int along = (i - next * p.line_packs.value) * LANES - skew(line);
            // The lanes that lie before the start of the line.
            const int early = SKEWED && first_inner == begin ? min(max(-along, 0), LANES) : 0;
            const Index inner = first_inner + (along + early);
            packs[u].fetch(p.body, p.body.row(first_outer + line), inner, next < lines ? min(end, inner + (LANES - early)) : 0);
            const u32 place = packs[u].live > 0 ? corner + line * p.pitch + line / LANES * p.gap + along : 0;
            for_each<Operands::SIZE>([&](auto k) {
                if constexpr (At<k.VALUE, Operands>::STAGED) {
                    auto& vector = get<k.VALUE>(packs[u].loaded).low;
                    vector = vector.load(tile<k.VALUE>() + place);
                    if (early > 0) vector = vector.joined(vector, early * vector.SIZE);
                }
            });
        }
        UNROLLED(u, UNROLL) packs[u].finish(p.body, faults);
    }
    faults.report(p.context);
}
