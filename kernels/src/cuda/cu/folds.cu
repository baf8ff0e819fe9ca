// What each reduction computes: a start, a step, a merge of two states, and a finish. A fold
// that has an extra output also has `extra`.

struct Params {
    i64 len;
    // The threads that share an output, the outputs that share a block, and the blocks that
    // share an output.
    i64 width, height, slots, blocks;
    // `offset` is the position of the input in its buffer, which is aligned.
    i64 vectorized, offset;
    // With several blocks to an output, a first launch leaves their states in `in[1]`.
    i64 merges_blocks;
    // The factor of a mean, the p of a norm, or the correction of a variance.
    double argument;
};

template <class T> struct Sum {
    typedef T State;
    static DEVICE T start(const Params&) { return constant<T>(0); }
    static DEVICE T step(T total, T x, i64, const Params&) { return total + x; }
    static DEVICE T merge(T a, T b, const Params&) { return a + b; }
    static DEVICE T finish(T total, const Params&) { return total; }
};

template <class T> struct Mean : Sum<T> {
    static DEVICE T finish(T total, const Params& p) { return total * constant<T>(p.argument); }
};

template <class T> struct Product : Sum<T> {
    static DEVICE T start(const Params&) { return constant<T>(1); }
    static DEVICE T step(T total, T x, i64, const Params&) { return total * x; }
    static DEVICE T merge(T a, T b, const Params&) { return a * b; }
};

template <class T, bool GREATEST, bool INDEX> struct Extreme {
    struct State { T value; i64 at; };

    static DEVICE bool beats(T a, T b) {
        return is_nan(a) || is_nan(b) ? !is_nan(b) : GREATEST ? exceeds(a, b) : exceeds(b, a);
    }

    static DEVICE State start(const Params&) { return {T{}, -1}; }
    static DEVICE State step(State best, T x, i64 at, const Params& p) { return merge(best, {x, at}, p); }

    static DEVICE State merge(State a, State b, const Params&) {
        if (a.at < 0 || b.at < 0) return a.at < 0 ? b : a;
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.at < a.at) ? b : a;
    }

    static DEVICE auto finish(State best, const Params&) {
        if constexpr (INDEX) return best.at;
        else return best.value;
    }

    static DEVICE i64 extra(State best) { return best.at; }
};

template <class T> struct Norm {
    typedef T State;

    static DEVICE bool is_extreme(const Params& p) { return p.argument - p.argument != 0; }
    static DEVICE T start(const Params& p) { return constant<T>(is_extreme(p) && p.argument < 0 ? -p.argument : 0); }

    static DEVICE T step(T total, T x, i64, const Params& p) {
        if (p.argument == 2) return add_product(total, x, x);
        auto term = [&](auto y) -> decltype(y) {
            if (p.argument == 0) return y != 0;
            return p.argument == 1 || is_extreme(p) ? fabs(y) : pow(fabs(y), decltype(y)(p.argument));
        };
        return merge(total, through(x, term), p);
    }

    static DEVICE T merge(T a, T b, const Params& p) {
        return !is_extreme(p) ? a + b : p.argument > 0 ? maximum(a, b) : minimum(a, b);
    }

    static DEVICE T finish(T total, const Params& p) {
        if (p.argument == 0 || p.argument == 1 || is_extreme(p)) return total;
        return through(total, [&](auto y) { return p.argument == 2 ? sqrt(y) : pow(y, decltype(y)(1 / p.argument)); });
    }
};

// Welford's method.
template <class T, bool ROOT> struct Variance {
    // `weight` is the count as the arithmetic has it, which each merge rounds.
    struct State { i64 count; T weight, mean, squares; };

    static DEVICE State start(const Params&) { return {}; }

    static DEVICE State step(State s, T x, i64, const Params&) {
        T weight = constant<T>(s.count + 1), deviation = x - s.mean, mean = s.mean + deviation / weight;
        return {s.count + 1, weight, mean, add_product(s.squares, deviation, x - mean)};
    }

    static DEVICE State merge(State a, State b, const Params&) {
        if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
        T weight = a.weight + b.weight, gap = b.mean - a.mean, share = b.weight / weight;
        T squares = add_product(a.squares + b.squares, gap * gap * a.weight, share);
        return {a.count + b.count, weight, add_product(a.mean, gap, share), squares};
    }

    static DEVICE T finish(State s, const Params& p) {
        T variance = s.squares / maximum(s.weight - constant<T>(p.argument), constant<T>(0));
        return ROOT ? through(variance, [](auto y) { return sqrt(y); }) : variance;
    }

    static DEVICE T extra(State s) { return s.mean; }
};
