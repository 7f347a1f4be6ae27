// Elementwise work in the order of the output. Each thread takes UNROLL packs, a block's width apart.
//
// Packs tile the whole output, unless BY_ROW. Then they tile each row from where its output is aligned, so that rows
// at any offset are stored as vectors; the outer index picks the row. OUTPUT is the operand that is aligned to.
#pragma once

struct Params {
    Context context;
    Body body;
    Index rows, length;
    // Packs in a row.
    Divisor packs;
    // Blocks take turns between this many stretches of the output, of `stretch` blocks each.
    Divisor turns;
    Index stretch;
};

KERNEL(Params) {
    constexpr int LANES = Pack<Body>::LANES;
    p.context.begin();
    const Index round = p.turns.divide(blockIdx.x), block = (blockIdx.x - round * p.turns.value) * p.stretch + round;
    Faults faults;
    Pack<Body> packs[UNROLL];
    const Body::Row only_row = p.body.row(0);
    UNROLLED(u, UNROLL) {
        const Index pack = (block * UNROLL + u) * THREADS + threadIdx.x;
        if constexpr (BY_ROW) {
            const Index row = p.packs.divide(pack), outer = min(row, p.rows - 1);
            const auto& output = get<OUTPUT>(p.body.operands);
            const Index skew = u64(output.origin(p.body.space, outer, 0)) / output.SIZE % LANES;
            const Index end = (pack - row * p.packs.value + 1) * LANES - skew;
            packs[u].fetch(p.body, p.body.row(outer), max(end, Index(LANES)) - LANES, row < p.rows ? min(end, p.length) : 0);
        } else {
            packs[u].fetch(p.body, only_row, pack * LANES, p.length);
        }
    }
    UNROLLED(u, UNROLL) packs[u].finish(p.body, faults);
    faults.report(p.context);
}
