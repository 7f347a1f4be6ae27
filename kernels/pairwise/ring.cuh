// Brings a tile's fragments and magnitudes into the pool, a few stages ahead of their use. The whole block calls each
// function.
#pragma once
#include "pairwise/fragments.cuh"

struct Ring {
    // A stage has STEPS steps of the rows, and from its middle on those of the columns.
    static constexpr int STAGES = 3, STEPS = 2, STAGE_BYTES = 32768;
    static constexpr int MAGNITUDES_AT = STAGES * STAGE_BYTES, BARRIERS_AT = MAGNITUDES_AT + 2048;

    // The next stage to use, and how many times each has been used, modulo 2. They go on from tile to tile.
    u32 stage = 0, parity = 0;

    __forceinline__ Ring() { create(); }

    static u32 address(u32 byte) { return u32(__cvta_generic_to_shared(pool)) + byte; }

    // Where one step of a side starts within a stage.
    template <int SIDE> static constexpr u32 place(int step) {
        return SIDE * STAGE_BYTES / 2 + step * Side<SIDE>::STEP_VECTORS * 16;
    }

    // Calls `use(byte)` for each stage in turn, with where it starts. Afterwards the stages are free, and the rows'
    // magnitudes lie before the columns' at MAGNITUDES_AT.
    template <class Use> __forceinline__ void stream(const Params& p, const Tile& tile, Use use) {
        const Index numbers[2] = {Side<0>::number(p, tile), Side<1>::number(p, tile)};
        const uint4 *const rows = Side<0>::fragments(p, numbers[0]), *const columns = Side<1>::fragments(p, numbers[1]);
        const u32 steps = p.steps();
        const auto request = [&](u32 step, u32 stage) {
            if (step < steps) {
                copy<STEPS * Side<0>::STEP_VECTORS>(stage, stage * STAGE_BYTES + place<0>(0),
                                                    rows + step * Side<0>::STEP_VECTORS);
                copy<STEPS * Side<1>::STEP_VECTORS>(stage, stage * STAGE_BYTES + place<1>(0),
                                                    columns + step * Side<1>::STEP_VECTORS);
            }
            commit(stage, step < steps);
        };
        open();
        copy<TILE_ROWS / 2>(stage, MAGNITUDES_AT, Side<0>::magnitudes(p, numbers[0]));
        copy<TILE_COLUMNS / 2>(stage, MAGNITUDES_AT + TILE_ROWS * 8, Side<1>::magnitudes(p, numbers[1]));
        UNROLLED(ahead, STAGES - 1) request(ahead * STEPS, (stage + ahead) % STAGES);
        u32 spare = (stage + STAGES - 1) % STAGES;
#pragma unroll 1
        for (u32 step = 0; step < steps; step += STEPS) {
            await(stage, parity, [&] { request(step + (STAGES - 1) * STEPS, spare); });
            use(stage * STAGE_BYTES);
            spare = stage;
            if (++stage == STAGES) stage = 0, parity ^= 1;
        }
        __syncthreads();
    }

  private:
#if __CUDA_ARCH__ == 900
    // On Hopper, one thread has the copy engine do the work, and each stage's barrier counts its bytes.
    static u32 barrier(u32 stage) { return address(BARRIERS_AT + stage * 8); }

    static __forceinline__ void create() {
        if (threadIdx.x == 0)
            UNROLLED(stage, STAGES) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier(stage)) : "memory");
    }

    static __forceinline__ void open() {
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        __syncthreads();
    }

    template <int VECTORS> static __forceinline__ void copy(u32 stage, u32 byte, const void* from) {
        if (threadIdx.x != 0) return;
        asm volatile("mbarrier.expect_tx.relaxed.cta.shared.b64 [%0], %1;" ::"r"(barrier(stage)), "r"(VECTORS * 16)
                     : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                         address(byte)),
                     "l"(from), "r"(VECTORS * 16), "r"(barrier(stage))
                     : "memory");
    }

    static __forceinline__ void commit(u32 stage, bool is_used) {
        if (threadIdx.x == 0 && is_used)
            asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier(stage)) : "memory");
    }

    // Also calls `refill` once no one reads the stage before this one.
    template <class Refill> static __forceinline__ void await(u32 stage, u32 parity, Refill refill) {
        __syncthreads();
        refill();
        for (u32 done = 0; !done;) {
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(done)
                         : "r"(barrier(stage)), "r"(parity)
                         : "memory");
        }
        __syncwarp();
    }
#else
    static void create() {}
    static void open() {}

    template <int VECTORS> static __forceinline__ void copy(u32, u32 byte, const void* from) {
        UNROLLED(i, (VECTORS + THREADS - 1) / THREADS) {
            if (const u32 vector = i * THREADS + threadIdx.x; vector < VECTORS) {
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address(byte) + vector * 16),
                             "l"(static_cast<const uint4*>(from) + vector)
                             : "memory");
            }
        }
    }

    static __forceinline__ void commit(u32, bool) { asm volatile("cp.async.commit_group;" ::: "memory"); }

    template <class Refill> static __forceinline__ void await(u32, u32, Refill refill) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();
        refill();
    }
#endif
};
