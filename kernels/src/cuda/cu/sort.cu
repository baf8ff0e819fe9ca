// A stable sort: each thread counts the elements of its row that come before its own.

struct Params { i64 len, kept, descending; };

template <class T> DEVICE bool is_above(T a, T b) { return is_nan(a) ? !is_nan(b) : exceeds(a, b); }

KERNEL {
    FOR_EACH(nth, job.count / p.kept * p.len) {
        i64 row = nth / p.len, place = nth % p.len, rank = 0;
        N own = cast<N>(job.in[0].at<In0>(nth));
        for (i64 at = 0; at < p.len; at++) {
            N other = cast<N>(job.in[0].at<In0>(row * p.len + at));
            bool above = is_above(other, own), below = is_above(own, other);
            rank += above || below ? above == bool(p.descending) : at < place;
        }
        if (rank < p.kept) job.out.at<Out>(row * p.kept + rank) = cast<Out>(place);
    }
}
