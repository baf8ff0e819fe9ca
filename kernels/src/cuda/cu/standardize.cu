// Mean 0 and variance 1, by Welford's method in the order of `Moments::Welford`. A row has a thread
// for each of its lanes.

struct Params { i64 len, lanes, streams; double eps; };

// The steps after which a lane starts afresh, and is merged as the digits of a counter are.
constexpr int RUN = 16;
constexpr int MAX_DEPTH = 32;

struct Moments { i64 count; N mean, squares; };

DEVICE N share_of(i64 present, i64 added) {
    return constant<N>(added) / constant<N>(present + added > 0 ? present + added : 1);
}

DEVICE Moments merged(Moments a, Moments b) {
    N share = share_of(a.count, b.count), gap = b.mean - a.mean;
    N squares = add_product(a.squares + b.squares, gap * constant<N>(a.count), share * gap);
    return {a.count + b.count, add_product(a.mean, share, gap), squares};
}

KERNEL {
    const Moments none = {0, constant<N>(0), constant<N>(0)};
    i64 rows = job.count / p.len, vector = p.lanes * p.streams, body = p.len - p.len % vector;
    i64 runs = (body + RUN * vector - 1) / (RUN * vector);
    int depth = 1, lane = threadIdx.x % p.lanes;
    while ((i64(1) << depth) < runs) depth++;

    // The bound is a multiple of the warp's size, so its threads all loop equally often.
    FOR_EACH(thread, (rows * p.lanes + WARP - 1) / WARP * WARP) {
        bool has_row = thread / p.lanes < rows;
        i64 row = has_row ? thread / p.lanes : 0, first = row * p.len;
        auto load = [&](i64 nth) { return cast<N>(job.in[0].at<In0>(first + nth)); };

        Moments levels[MAX_DEPTH];
        for (int level = 0; level < depth; level++) levels[level] = none;
        for (i64 number = 1; number <= runs; number++) {
            for (i64 stream = 0; stream < p.streams; stream++) {
                Moments run = none;
                for (i64 nth = (number - 1) * RUN * vector + stream * p.lanes; nth < body && run.count < RUN; nth += vector) {
                    N value = load(nth + lane), deviation = value - run.mean;
                    run.mean = add_product(run.mean, constant<N>(1) / constant<N>(++run.count), deviation);
                    run.squares = add_product(run.squares, deviation, value - run.mean);
                }
                levels[0] = merged(levels[0], run);
            }
            for (int level = 1; level < depth && number % (i64(1) << level) == 0; level++) {
                levels[level] = merged(levels[level], levels[level - 1]);
                levels[level - 1] = none;
            }
        }
        Moments own = levels[0], all = none;
        for (int level = 1; level < depth; level++) own = merged(own, levels[level]);

        for (i64 nth = body; nth < p.len; nth++) {
            N value = load(nth), deviation = value - all.mean;
            all.mean = all.mean + deviation / constant<N>(++all.count);
            all.squares = add_product(all.squares, deviation, value - all.mean);
        }
        for (int other = 0; other < p.lanes; other++) {
            N share = share_of(all.count, own.count), gap = exchange(own.mean, lane ^ other) - all.mean;
            N squares = add_product(exchange(own.squares, lane ^ other), gap * gap * share, constant<N>(all.count));
            all = {all.count + own.count, add_product(all.mean, share, gap), all.squares + squares};
        }
        if (!has_row) continue;

        N variance = all.squares / constant<N>(p.len) + constant<N>(p.eps);
        N scale = constant<N>(1) / through(variance, [](auto y) { return sqrt(y); });
        for (i64 nth = lane; nth < p.len; nth += p.lanes) job.out.at<Out>(first + nth) = cast<Out>((load(nth) - all.mean) * scale);
#ifdef Extra0
        if (lane == 0) job.extra[0].at<Extra0>(row) = cast<Extra0>(all.mean);
#endif
#ifdef Extra1
        if (lane == 0) job.extra[1].at<Extra1>(row) = cast<Extra1>(scale);
#endif
    }
}
