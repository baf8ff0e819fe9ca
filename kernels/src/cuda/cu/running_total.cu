// The states of `scan.cu` for running totals. COMBINE joins `a` and `b`.

typedef N State;

template <class T> DEVICE T log_sum(T a, T b) {
    return through(a, [&](auto x) {
        auto y = cast<decltype(x)>(b);
        return x == y && is_nan(x - y) ? x : fmax(x, y) + log1p(exp(-fabs(x - y)));
    });
}

DEVICE State load(const Job& job, i64 nth) { return cast<N>(job.in[0].at<In0>(nth)); }
DEVICE State combine(const Job&, State a, State b) { return COMBINE; }
DEVICE Out finish(State total, i64) { return cast<Out>(total); }
