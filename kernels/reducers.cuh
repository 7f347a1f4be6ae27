// The primitive reductions. Each has:
//   State, identity(), add(state, item), merge(a, b), finish(state)
//       the careful way, in a type wide enough for any length
//   Run, start(), push(run, item), is_sound(run), absorb(state, run), finish_run(run)
//       the quick way, for at most RUN_LENGTH values. A run that is not sound is done again the careful way.
#pragma once
#include "nest.cuh"

// The rounding errors of this many f32 additions stay below 1e-6.
constexpr int RUN_LENGTH = 16;

// The longest run, up to `length`, that divides `count` values evenly.
constexpr int run_length(int count, int length) { return count % length == 0 ? length : run_length(count, length - 1); }

template <class T>
using Widest = Either<is_complex<T>, Complex64, Either<is_float<T>, f64, Either<is_unsigned<T>, u64, i64>>>;

// For reducers whose runs are just states.
template <class Self, class State_> struct Plain {
    using State = State_;
    using Run = State;
    static Run start() { return Self::identity(); }
    template <class T> static void add(State& state, Item<T> item) { state = Self::merge(state, Self::lift(item)); }
    template <class T> static void push(Run& run, Item<T> item) { add(run, item); }
    static bool is_sound(Run) { return true; }
    static void absorb(State& state, Run run) { state = Self::merge(state, run); }
    static auto finish_run(Run run) { return Self::finish(run); }
};

template <class T> struct Sum {
    static constexpr bool INEXACT = is_float<T> || is_complex<T>;
    using State = Either<INEXACT, Widest<T>, u64>;
    using Run = Either<INEXACT, T, Either<(sizeof(T) < 4), i32, u64>>;

    static State identity() { return {}; }
    static void add(State& state, Item<T> item) { state = state + cast<State>(item.value); }
    static State merge(State a, State b) { return a + b; }
    static Widest<T> finish(State state) { return state; }

    static Run start() { return {}; }
    static void push(Run& run, Item<T> item) { run = run + cast<Run>(item.value); }
    static bool is_sound(Run run) {
        if constexpr (is_same<T, f32>) return !isinf(run);
        else if constexpr (is_same<T, Complex32>) return !isinf(run.re) && !isinf(run.im);
        else return true;
    }
    static void absorb(State& state, Run run) { state = state + cast<State>(run); }
    static Widest<T> finish_run(Run run) { return cast<Widest<T>>(run); }
};

template <class T> struct Product : Plain<Product<T>, Either<is_float<T> || is_complex<T>, Widest<T>, u64>> {
    using State = typename Product::Plain::State;
    static State identity() { return cast<State>(1); }
    static State lift(Item<T> item) { return cast<State>(item.value); }
    static State merge(State a, State b) {
        // Multiplying by the identity would turn an infinite part into NaN, and only in some orders.
        if constexpr (is_complex<T>) return a == identity() ? b : b == identity() ? a : a * b;
        else return a * b;
    }
    static Widest<T> finish(State state) { return state; }
};

// A type that fills a register.
template <class T> using Promoted = Either<(sizeof(T) < 4), i32, T>;

template <bool MAX, class T> Promoted<T> worst() {
    if constexpr (is_same<T, bool>) return !MAX;
    else return MAX ? lowest<T>() : highest<T>();
}

// Whether `a` is strictly the better extremum. NaN beats all else.
template <bool MAX, class T> bool beats(T a, T b) {
    if constexpr (is_complex<T>) {
        const bool ordered = MAX ? (a.re > b.re) | ((a.re == b.re) & (a.im > b.im)) : (a.re < b.re) | ((a.re == b.re) & (a.im < b.im));
        return (ordered | is_nan(a)) & !is_nan(b);
    } else {
        return !(MAX ? a <= b : a >= b) & !is_nan(b);
    }
}

template <bool MAX, class T> struct Extremum : Plain<Extremum<MAX, T>, Promoted<T>> {
    using State = Promoted<T>;
    static State identity() { return worst<MAX, T>(); }
    static State lift(Item<T> item) { return item.value; }
    static State merge(State a, State b) {
#if __CUDA_ARCH__ >= 800
        if constexpr (is_same<T, f32>) {
            if constexpr (MAX) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
            else asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
            return a;
        }
#endif
        return beats<MAX>(b, a) ? b : a;
    }
    static T finish(State state) { return state; }
};

template <class T> struct Candidate {
    T value;
    Offset position;
};

// An extremum with its lowest position. `ORDERED` says that each thread meets positions in rising order.
template <bool MAX, bool GIVES_POSITION, bool ORDERED, class T>
struct Located : Plain<Located<MAX, GIVES_POSITION, ORDERED, T>, Candidate<Promoted<T>>> {
    using State = Candidate<Promoted<T>>;
    static State identity() { return {worst<MAX, T>(), highest<Offset>()}; }
    static State lift(Item<T> item) { return {item.value, Offset(item.key)}; }
    static State merge(State a, State b) {
        return beats<MAX>(b.value, a.value) | (!beats<MAX>(a.value, b.value) & (b.position < a.position)) ? b : a;
    }
    static auto finish(State state) {
        if constexpr (GIVES_POSITION) return is_empty(state) ? highest<i64>() : i64(state.position);
        else return T(state.value);
    }

    static bool is_empty(State state) { return state.position == highest<Offset>(); }
    static void absorb(State& state, State later) {
        if constexpr (ORDERED) state = beats<MAX>(later.value, state.value) | is_empty(state) ? later : state;
        else state = merge(state, later);
    }
    static void push(State& run, Item<T> item) { absorb(run, lift(item)); }
};

// Sums are taken about a value of the data, so that a large mean cancels before anything is squared.
template <class T> struct Deviance {
    struct State {
        f64 sum, squares;
        Index count;
        T centre;
    };
    struct Run {
        T sum, squares, centre;
        int count;
    };

    static State identity() { return {}; }
    static void add(State& state, Item<T> item) { absorb(state, State{0, 0, 1, item.value}); }
    static State merge(State a, State b) {
        if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
        // The first value may be an outlier; near the mean is a better centre for all that follows.
        const f32 share = __fdividef(f32(b.count), f32(a.count + b.count));
        const f64 own = a.sum * __fdividef(1, f32(a.count)), other = b.sum * __fdividef(1, f32(b.count));
        State merged = {0, 0, 0, T(a.centre + (own + (f64(b.centre) - a.centre + other - own) * share))};
        shift_into(merged, a);
        shift_into(merged, b);
        return merged;
    }
    static f64 finish(State state) {
        // Squares that overflowed would make the difference NaN, although every value was finite.
        if (state.count == 0 || (isinf(state.squares) && isfinite(state.sum))) return state.squares;
        const f64 deviance = state.squares - state.sum * (state.sum / state.count);
        return deviance < 0 ? 0 : deviance;
    }

    static Run start() { return {}; }
    static void push(Run& run, Item<T> item) {
        run.centre = run.count == 0 ? item.value : run.centre;
        const T deviation = item.value - run.centre;
        run.count += 1, run.sum += deviation, run.squares = fma(deviation, deviation, run.squares);
    }
    static bool is_sound(Run run) { return is_same<T, f64> || !isinf(run.squares); }
    template <class Part> static void absorb(State& state, Part part) {
        state.centre = state.count == 0 ? part.centre : state.centre;
        part.centre = part.count == 0 ? state.centre : part.centre;
        shift_into(state, part);
    }
    static f64 finish_run(Run run) { return finish({run.sum, run.squares, Index(run.count), run.centre}); }

  private:
    template <class Part> static void shift_into(State& state, Part part) {
        const f64 shift = f64(part.centre) - state.centre, sum = fma(f64(part.count), shift, f64(part.sum));
        state.squares += fma(shift, sum + part.sum, f64(part.squares));
        state.sum += sum, state.count += part.count;
    }
};

// Squares are summed as they are while that is safe, and in a wider range otherwise.
template <class T> struct Norm {
    // An f64 holds the square of any f32. Squares of f64 that are too large or too small are scaled, and kept apart.
    struct Ranges {
        f64 medium, large, small;
        Ranges operator+(Ranges other) const { return {medium + other.medium, large + other.large, small + other.small}; }
    };
    static constexpr bool SINGLE = is_same<T, f32>;
    static constexpr f64 SCALE = 0x1p600, LARGE = 0x1p450;
    using State = Either<SINGLE, f64, Ranges>;
    using Run = T;

    static State identity() { return {}; }
    static void add(State& state, Item<T> item) {
        const f64 x = fabs(item.value);
        if constexpr (SINGLE) state = fma(x, x, state);
        else if (x > LARGE) state.large = fma(x / SCALE, x / SCALE, state.large);
        else if (x < 1 / LARGE) state.small = fma(x * SCALE, x * SCALE, state.small);
        else state.medium = fma(x, x, state.medium);
    }
    static State merge(State a, State b) { return a + b; }
    static T finish(State state) {
        if constexpr (SINGLE) return is_sound(state) ? finish_run(state) : T(sqrt(state));
        else if (state.large > 0) return sqrt(state.large + state.medium / SCALE / SCALE) * SCALE;
        else if (state.medium != 0) return sqrt(state.medium + state.small / SCALE / SCALE);
        else return sqrt(state.small) / SCALE;
    }

    static Run start() { return 0; }
    static void push(Run& run, Item<T> item) { run = fma(item.value, item.value, run); }
    static bool is_sound(Run run) {
        if constexpr (SINGLE) return (run > 0x1p-100f) & (run < 0x1p100f);
        // Within 2^±900. Testing the exponent spares the slow f64 units.
        else return u32(__double2hiint(run)) - ((1023 - 900) << 20) < (1800 << 20);
    }
    static void absorb(State& state, Run run) { state = state + State{run}; }
    static T finish_run(Run run) {
        // What `sqrt` does, less its tests for the values that a sound run cannot have.
        if constexpr (SINGLE) {
            f32 inverse;
            asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(run));
            const f32 root = run * inverse;
            return fma(fma(-root, root, run), 0.5f * inverse, root);
        } else {
            f64 inverse;
            asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(run));
            const f64 error = fma(-run, inverse * inverse, 1.0);
            inverse = fma(fma(error, 0.375, 0.5), inverse * error, inverse);
            const f64 root = run * inverse;
            return fma(fma(-root, root, run), 0.5 * inverse, root);
        }
    }
};

template <u64 N, class T> T whole_power(T x) {
    if constexpr (N == 1) return x;
    else if constexpr (N % 2 == 0) return whole_power<N / 2>(x * x);
    else return whole_power<N - 1>(x) * x;
}

template <u64 N, class T> T whole_root(T x) {
    if constexpr (N == 1) return x;
    else if constexpr (N % 2 == 0) return whole_root<N / 2>(sqrt(x));
    else if constexpr (N == 3) return cbrt(x);
    else return pow(x, T(1) / N);
}

// The norm of order N. Powers are summed as they are while that is safe, and against the greatest value otherwise.
template <u64 N, class T> struct PowerNorm {
    // plain + sum * scale^N
    struct Powers {
        f64 plain, scale, sum;
    };
    // An f64 holds the low powers of any f32.
    static constexpr bool SINGLE = is_same<T, f32>;
    static_assert(!SINGLE || N <= 4);
    using State = Either<SINGLE, f64, Powers>;
    using Run = T;

    static State identity() { return {}; }
    static void add(State& state, Item<T> item) {
        if constexpr (SINGLE) state += whole_power<N>(f64(fabs(item.value)));
        else state = merge(state, {0, fabs(item.value), 1});
    }
    static State merge(State a, State b) {
        if constexpr (SINGLE) return a + b;
        else if (b.sum == 0) return {a.plain + b.plain, a.scale, a.sum};
        else return merge_scaled(a, b);
    }
    static T finish(State state) {
        if constexpr (SINGLE) {
            return is_sound(T(state)) ? finish_run(T(state)) : T(whole_root<N>(state));
        } else {
            const f64 norm = whole_root<N>(state.plain);
            return state.sum == 0 ? norm : finish_scaled(state, norm);
        }
    }

    static Run start() { return 0; }
    static void push(Run& run, Item<T> item) {
        const T x = fabs(item.value), half = whole_power<N / 2>(x);
        run = fma(half, N % 2 == 0 ? half : half * x, run);
    }
    static bool is_sound(Run run) {
        constexpr T LIMIT = SINGLE ? 0x1p100 : 0x1p900;
        return (run > 1 / LIMIT) & (run < LIMIT);
    }
    static void absorb(State& state, Run run) {
        if constexpr (SINGLE) state += run;
        else state.plain += run;
    }
    static T finish_run(Run run) { return whole_root<N>(run); }

  private:
    // Out of line, since a kernel would spell these out for each of a thread's many states.
    static __noinline__ Powers merge_scaled(Powers a, Powers b) {
        const Powers greater = b.scale > a.scale ? b : a, lesser = b.scale > a.scale ? a : b;
        // Equal zeros and infinities have no ratio. A NaN spoils the sum.
        const f64 ratio = a.scale == b.scale ? 1 : whole_power<N>(lesser.scale / greater.scale);
        return {a.plain + b.plain, greater.scale, fma(lesser.sum, ratio, greater.sum)};
    }
    static __noinline__ f64 finish_scaled(Powers state, f64 plain_norm) {
        state = merge_scaled(state, {0, plain_norm, 1});
        return state.scale * whole_root<N>(state.sum);
    }
};

// Several reducers that share a pass. Output K of the body goes to reducer K.
template <class... R> struct Reducers {
    static constexpr int COUNT = sizeof...(R);
    // A run of `Deviance` that starts at an outlier magnifies its rounding by its length.
    static constexpr int LONGEST = is_any<Deviance<f32>, R...> ? RUN_LENGTH / 2 : RUN_LENGTH;
    template <int K> using Nth = At<K, Tuple<R...>>;
    using States = Tuple<typename R::State...>;
    using Results = Tuple<decltype(R::finish(R::identity()))...>;

    static __forceinline__ States identity() {
        States states;
        for_each<COUNT>([&](auto k) { get<k.VALUE>(states) = Nth<k.VALUE>::identity(); });
        return states;
    }

    static __forceinline__ States merge(States a, const States& b) {
        for_each<COUNT>([&](auto k) { get<k.VALUE>(a) = Nth<k.VALUE>::merge(get<k.VALUE>(a), get<k.VALUE>(b)); });
        return a;
    }

    static __forceinline__ Results finish(const States& states) {
        Results results;
        for_each<COUNT>([&](auto k) { get<k.VALUE>(results) = Nth<k.VALUE>::finish(get<k.VALUE>(states)); });
        return results;
    }

    // Folds in `outputs(n)` for each n in 0..N where `live(n)`.
    template <int N, class Outputs, class Live> static __forceinline__ void fold(States& states, Outputs outputs, Live live) {
        constexpr int LENGTH = run_length(N, LONGEST);
        UNROLLED(part, N / LENGTH) {
            decltype(outputs(0)) items[LENGTH];
            UNROLLED(n, LENGTH) items[n] = outputs(part * LENGTH + n);
            for_each<COUNT>([&](auto k) {
                constexpr int K = k.VALUE;
                const auto wanted = [&](int n) { return live(part * LENGTH + n) && !get<K>(items[n]).skip; };
                auto run = Nth<K>::start();
                UNROLLED(n, LENGTH) if (wanted(n)) Nth<K>::push(run, get<K>(items[n]));
                if (Nth<K>::is_sound(run)) Nth<K>::absorb(get<K>(states), run);
                else UNROLLED(n, LENGTH) if (wanted(n)) Nth<K>::add(get<K>(states), get<K>(items[n]));
            });
        }
    }

    // The results for `outputs(n)` of each n in 0..N, with no state in between where the runs are sound.
    template <int N, class Outputs> static __forceinline__ Results reduce(Outputs outputs) {
        static_assert(N <= LONGEST);
        decltype(outputs(0)) items[N];
        UNROLLED(n, N) items[n] = outputs(n);
        Results results;
        for_each<COUNT>([&](auto k) {
            constexpr int K = k.VALUE;
            auto run = Nth<K>::start();
            UNROLLED(n, N) if (!get<K>(items[n]).skip) Nth<K>::push(run, get<K>(items[n]));
            if (Nth<K>::is_sound(run)) {
                get<K>(results) = Nth<K>::finish_run(run);
            } else {
                auto state = Nth<K>::identity();
                UNROLLED(n, N) if (!get<K>(items[n]).skip) Nth<K>::add(state, get<K>(items[n]));
                get<K>(results) = Nth<K>::finish(state);
            }
        });
        return results;
    }
};
