// The states of `scan.cu` for the place of the last extreme element so far, or of the last NaN.
// COMBINE says whether `a` holds against a later `b`.

// The number of an element of `in[2]`, or -1. If NESTED, the input and the output are states too.
typedef i64 State;

DEVICE State load(const Job& job, i64 nth) { return NESTED ? job.in[0].at<State>(nth) : nth; }

DEVICE State combine(const Job& job, State earlier, State later) {
    if (earlier < 0) return later;
    N a = cast<N>(job.in[2].at<In2>(earlier)), b = cast<N>(job.in[2].at<In2>(later));
    return !is_nan(b) && (is_nan(a) || COMBINE) ? earlier : later;
}

DEVICE Out finish(State best, i64 row_len) { return cast<Out>(NESTED ? best : best % row_len); }
