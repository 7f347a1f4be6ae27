// What the loops that move values, and do not merge them, give their epilogues. All their folds have one input.
#pragma once
#include "nest.cuh"

using Value = decltype(At<0, Body::Outputs>::value);

struct Found {
    Value value;
    i64 position;
    Value next;
    i64 count;
};

template <auto FIELD> struct Statistic {
    using State = Found;
    static State identity() { return {}; }
    static auto finish(const Found& found) { return found.*FIELD; }
};

// The generated source lists these as its reducers.
struct OrderValue : Statistic<&Found::value> {};
struct OrderPosition : Statistic<&Found::position> {};
struct OrderNext : Statistic<&Found::next> {};
struct OrderCount : Statistic<&Found::count> {};

__forceinline__ Folds::Results statistics(const Found& found) {
    Folds::Results results;
    for_each<Folds::COUNT>([&](auto k) { get<k.VALUE>(results) = Folds::Nth<k.VALUE>::finish(found); });
    return results;
}
