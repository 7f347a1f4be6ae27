// Lists of values of different types, and loops over them.
#pragma once

template <class... T> struct alignas(8) Tuple {
    static constexpr int SIZE = 0;
};

template <class First> struct Tuple<First> {
    static constexpr int SIZE = 1;
    First first;
};

template <class First, class... Rest> struct Tuple<First, Rest...> {
    static constexpr int SIZE = 1 + sizeof...(Rest);
    First first;
    Tuple<Rest...> rest;
};

template <int K, class List> __forceinline__ auto& get(List& list) {
    if constexpr (K == 0) return list.first;
    else return get<K - 1>(list.rest);
}

template <int K, class List> struct Pick;
template <class First, class... Rest> struct Pick<0, Tuple<First, Rest...>> { using Type = First; };
template <int K, class First, class... Rest> struct Pick<K, Tuple<First, Rest...>> : Pick<K - 1, Tuple<Rest...>> {};
template <int K, class List> using At = typename Pick<K, List>::Type;

template <int K> struct Constant {
    static constexpr int VALUE = K;
};

// Calls `body(Constant<K>{})` for K in 0..N.
template <int N, class Body> __forceinline__ void for_each(Body body) {
    if constexpr (N > 0) {
        for_each<N - 1>(body);
        body(Constant<N - 1>{});
    }
}

// Arrays stay in registers only if every loop over them is unrolled.
#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)
