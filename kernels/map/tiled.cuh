// Elementwise work where an input runs along the outer index and the output along the inner one.
//
// A warp takes a patch that is several sectors long both ways, so that both use all that they fetch; the L1 cache
// does the transposing.
#pragma once

struct Params {
    Context context;
    Body body;
    Index rows, columns;
    // Blocks along the inner index.
    Divisor tiles;
    // Log2 of the lanes of a warp, and of the warps of a block, that lie along the inner index.
    Index lanes_across, warps_across;
};

KERNEL(Params) {
    constexpr int LANES = Pack<Body>::LANES;
    p.context.begin();
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32, lanes = p.lanes_across, warps = p.warps_across;
    const u32 x = (warp & ((1 << warps) - 1)) << lanes | (lane & ((1 << lanes) - 1));
    const u32 y = (warp >> warps) << (5 - lanes) | lane >> lanes;
    const u32 width = 1 << (lanes + warps), height = THREADS >> (lanes + warps);
    const Index tile_row = p.tiles.divide(blockIdx.x), tile_column = blockIdx.x - tile_row * p.tiles.value;

    Faults faults;
    Pack<Body> packs[UNROLL];
    UNROLLED(u, UNROLL) {
        const Index row = (tile_row * DOWN + u % DOWN) * height + y;
        const Index column = ((tile_column * (UNROLL / DOWN) + u / DOWN) * width + x) * LANES;
        packs[u].fetch(p.body, p.body.row(min(row, p.rows - 1)), row < p.rows ? column : p.columns, p.columns);
    }
    UNROLLED(u, UNROLL) packs[u].finish(p.body, faults);
    faults.report(p.context);
}
