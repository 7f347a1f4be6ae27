// A union-find forest that all threads work on at once. A parent is less than its child, so a tree's root is its first
// node, whatever the timing.
//
// Every value that a node's parent ever had stays an ancestor, so loads may be stale and plain stores may race. Only
// hooking a root under another needs an atomic.
#pragma once
#include "index.cuh"

// Node `32 * word + n` is the nth run of a word of pixels. Most words have few, so nodes lie in order of n.
struct Forest {
    Index* parents;
    Index words;

    Index* parent_of(Index node) const { return parents + (node % 32 * words + node / 32); }

    // Points a node at an ancestor a few steps up, unless its parent is a root. Threads that do this together shorten
    // every path by that factor.
    bool jump(Index node) const {
        const Index parent = __ldcg(parent_of(node));
        // Many threads ask about one root, which the L1 cache answers best. It would hide other threads' progress.
        if (__ldca(parent_of(parent)) == parent) return false;
        Index ancestor = __ldcg(parent_of(parent));
        UNROLLED(hop, 2) ancestor = __ldca(parent_of(ancestor));
        __stcg(parent_of(node), ancestor);
        return true;
    }

    // Points a word's nodes at their roots. They take turns, since other threads' paths lead through all of them.
    void flatten(Index word, int nodes) const {
        for (u32 open = (1ull << nodes) - 1; open != 0;) {
            for (u32 rest = open; rest != 0; rest &= rest - 1) {
                const u32 n = __ffs(rest) - 1;
                if (!jump(32 * word + n)) open ^= 1u << n;
            }
        }
    }

    void unite(Index a, Index b) const {
        a = __ldca(parent_of(a)), b = __ldca(parent_of(b));
        while (a != b) {
            a = find(a), b = find(b);
            if (a == b) return;
            const Index later = max(a, b), earlier = min(a, b);
            a = atomicCAS(parent_of(later), later, earlier), b = earlier;
            if (a == later) {
                // Or a chain of such hooks would be left for one thread to walk.
                while (jump(later)) {}
                return;
            }
        }
    }

  private:
    Index find(Index node) const {
        for (Index parent = __ldca(parent_of(node)); parent != node;) {
            const Index above = __ldca(parent_of(parent));
            if (above != parent) *parent_of(node) = above;
            node = parent, parent = above;
        }
        return node;
    }
};
