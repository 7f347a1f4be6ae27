// Elementwise work in the order of the output. Each thread takes UNROLL packs, a block's width apart.
#pragma once

struct Params {
    Context context;
    Body body;
    Index size;
    // Blocks take turns between this many stretches of the output, of `stretch` blocks each.
    Divisor turns;
    Index stretch;
};

KERNEL(Params) {
    constexpr int LANES = Pack<Body>::LANES;
    p.context.begin();
    const Index round = p.turns.divide(blockIdx.x), block = (blockIdx.x - round * p.turns.value) * p.stretch + round;
    const Index first = (block * UNROLL * THREADS + threadIdx.x) * LANES;
    Faults faults;
    Pack<Body> packs[UNROLL];
    const Body::Row row = p.body.row(0);
    UNROLLED(u, UNROLL) packs[u].fetch(p.body, row, first + u * THREADS * LANES, p.size);
    UNROLLED(u, UNROLL) packs[u].finish(p.body, faults);
    faults.report(p.context);
}
