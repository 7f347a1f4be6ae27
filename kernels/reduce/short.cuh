// Reduces a few values, LENGTH of them, for each of many results. Each thread makes UNROLL packs of results alone.
//
// If a result's values are ADJACENT in memory, the inner index runs through them all, result by result. Otherwise
// the outer index picks the value and the inner one the result.
#pragma once

struct Params {
    Context context;
    Body body;
    Epilogue epilogue;
    Index results;
};

KERNEL(Params) {
    constexpr int LANES = Pack<Body>::LANES;
    p.context.begin();
    Faults faults;
    Body::Row rows[LENGTH];
    UNROLLED(k, ADJACENT ? 1 : LENGTH) rows[k] = p.body.row(k);
    Pack<Body> packs[UNROLL][LENGTH];
    Pack<Epilogue> results[UNROLL];
    UNROLLED(u, UNROLL) {
        const Index first = ((Index(blockIdx.x) * UNROLL + u) * THREADS + threadIdx.x) * LANES;
        UNROLLED(k, LENGTH) {
            if constexpr (ADJACENT) packs[u][k].fetch(p.body, rows[0], first * LENGTH + k * LANES, p.results * LENGTH);
            else packs[u][k].fetch(p.body, rows[k], first, p.results);
        }
        results[u].fetch(p.epilogue, p.epilogue.row(0), first, p.results);
    }
    UNROLLED(u, UNROLL) {
        UNROLLED(k, LENGTH) packs[u][k].settle();
        results[u].finish(p.epilogue, faults, [&](int lane) {
            return Folds::reduce<LENGTH>([&](int k) {
                const int n = ADJACENT ? lane * LENGTH + k : k * LANES + lane;
                return packs[u][n / LANES].compute(p.body, n % LANES, 0, faults);
            });
        });
    }
    faults.report(p.context);
}
