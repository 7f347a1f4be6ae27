// The products of a tile's rows and columns, on tensor cores. Those truncate as they add, so in f32 they get a step or
// two at a time, smallest products first, and the sums go on in ordinary registers. Whole warps take part, or on sm_90
// groups of four, and each thread holds its share of the products in registers.
#pragma once
#include "pairwise/ring.cuh"

// A warp has ROW_UNITS units of rows, and OCTETS groups of eight columns.
constexpr int OCTETS = WARPGROUPS ? 16 : 4, WARPS_ACROSS = TILE_COLUMNS / 8 / OCTETS;
constexpr int ROW_UNITS = Side<0>::UNITS * WARPS_ACROSS / WARPS;

// Adds one step's products of a unit of rows and one half of a unit of columns. Lane 4g + t has the sums of rows g
// and g + 8 with columns 2t and 2t + 1.
__forceinline__ void multiply(f32 (&sums)[4], const uint4 (&a)[2], const uint4 (&b)[2], int half) {
    f32 step[4] = {};
    const auto add = [&](uint4 x, uint4 y) {
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(step[0]), "+f"(step[1]), "+f"(step[2]), "+f"(step[3])
            : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(half ? y.z : y.x), "r"(half ? y.w : y.y));
    };
    add(a[1], b[0]), add(a[0], b[1]), add(a[0], b[0]);
    UNROLLED(i, 4) sums[i] += step[i];
}

__forceinline__ void multiply(f64 (&sums)[4], const uint4 (&a)[2], const uint4 (&b)[2], int half) {
    double2 x[2];
    f64 y[2];
    UNROLLED(part, 2) {
        const double2 both = bit_cast<double2>(b[part]);
        x[part] = bit_cast<double2>(a[part]), y[part] = half ? both.y : both.x;
    }
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(x[0].x), "d"(x[0].y), "d"(x[1].x), "d"(x[1].y), "d"(y[0]), "d"(y[1]));
#else
    UNROLLED(part, 2) UNROLLED(h, 2) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[2 * h]), "+d"(sums[2 * h + 1])
            : "d"(h ? x[part].y : x[part].x), "d"(y[part]));
    }
#endif
}

// Adds the products of the stage at `byte`.
template <class T, int M> __forceinline__ void multiply_stage(T (&products)[M][4][4], u32 byte) {
    const u32 warp = threadIdx.x / 32;
    const uint4* const rows = shared_at<uint4>(byte) + warp / WARPS_ACROSS * M * UNIT_VECTORS + threadIdx.x % 32;
    const uint4* const columns = shared_at<uint4>(byte) + warp % WARPS_ACROSS * 2 * UNIT_VECTORS + threadIdx.x % 32;
    UNROLLED(s, Ring::STEPS) {
        uint4 a[2], b[2][2];
        UNROLLED(n, 2) UNROLLED(part, 2) b[n][part] = columns[Ring::place<1>(s) / 16 + n * UNIT_VECTORS + part * 32];
        UNROLLED(m, M) {
            UNROLLED(part, 2) a[part] = rows[Ring::place<0>(s) / 16 + m * UNIT_VECTORS + part * 32];
            UNROLLED(n, 4) multiply(products[m][n], a, b[n / 2], n % 2);
        }
    }
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// Starts on 64 columns, whose matrices are at `address`. It adds to the sums if `ADDS`, and else replaces them.
template <bool ADDS> __forceinline__ void multiply_async(f32 (&d)[32], uint4 a, u32 address) {
    // From matrix to matrix there are 128 bytes along the features, and 512 along the points.
    const u64 descriptor = u64(512 / 16) << 32 | (128 / 16 << 16 | address / 16);
#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
        "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36, %37, 1, 1, 0;"
        : FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(descriptor), "n"(int(ADDS))
        : "memory");
#undef FOUR
}

__forceinline__ void multiply_stage(f32 (&products)[1][16][4], u32 byte) {
    constexpr int STEPS = Ring::STEPS;
    const uint4* const rows = shared_at<uint4>(byte) + threadIdx.x / 32 * UNIT_VECTORS + threadIdx.x % 32;
    uint4 a[STEPS][2];
    UNROLLED(s, STEPS) UNROLLED(part, 2) a[s][part] = rows[Ring::place<0>(s) / 16 + part * 32];
    f32 sums[32];
    UNROLLED(half, 2) {
        const auto b = [&](int s, int part) {
            return Ring::address(byte) + Ring::place<1>(s) + half * 4096 + part * 256;
        };
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        multiply_async<false>(sums, a[0][1], b(0, 0));
        UNROLLED(s, STEPS) {
            if (s > 0) multiply_async<true>(sums, a[s][1], b(s, 0));
            multiply_async<true>(sums, a[s][0], b(s, 1));
        }
        UNROLLED(s, STEPS) multiply_async<true>(sums, a[s][0], b(s, 0));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
        UNROLLED(i, 32) {
            // Keeps the compiler from reading the sum before the wait.
            asm volatile("" : "+f"(sums[i])::"memory");
            products[0][half * 8 + i / 4][i % 4] += sums[i];
        }
    }
}
#endif
