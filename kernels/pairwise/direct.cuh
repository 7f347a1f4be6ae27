// Distances with many features, term by term. Tiles of 128 rows make arithmetic the limit, and lower ones fit thin results.
// The whole block works out a tile's totals in shared memory, and its warps then hand them to the sink.
#pragma once
#include "pairwise/totals.cuh"

using Params = Pairs;

KERNEL(Params) {
    p.context.begin();
    Tile tile = Tile::first(p);
    Faults faults;
    Sink sink;
    do {
        Totals::compute<false>(p, tile, faults);
        Totals::drain(p, tile, sink, faults);
    } while (tile.advance());
    sink.close(p, tile, faults);
}
