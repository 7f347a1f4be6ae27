// Distances with many features, term by term, in tiles large enough that arithmetic is the limit. The whole block works
// out a tile's totals in shared memory, and its warps then hand them to the sink.
#pragma once
#include "pairwise/totals.cuh"

using Params = Pairs;

KERNEL(Params) {
    p.context.begin();
    Tile tile = Tile::first<8>(p);
    Faults faults;
    Sink sink;
    do {
        Totals::compute<false>(p, tile, faults);
        Totals::drain(p, tile, sink, faults);
    } while (tile.advance());
    sink.close(p, tile, faults);
}
