// Mean 0 and variance 1, with a warp to each row.

struct Params { i64 len; double eps; };

KERNEL {
    auto add = [](N a, N b) { return a + b; };
    int lane = threadIdx.x % WARP;
    N count = constant<N>(p.len);
    // The bound is a multiple of the warp's size, so its lanes all loop equally often.
    FOR_EACH(thread, job.count / p.len * WARP) {
        i64 first = thread / WARP * p.len, end = first + p.len;
        auto load = [&](i64 nth) { return cast<N>(job.in[0].at<In0>(nth)); };

        N origin = load(first), total = constant<N>(0), squares = constant<N>(0);
        for (i64 nth = first + lane; nth < end; nth += WARP) total = total + (load(nth) - origin);
        N mean = origin + halve_lanes(total, WARP, add) / count;
        for (i64 nth = first + lane; nth < end; nth += WARP) squares = squares + (load(nth) - mean) * (load(nth) - mean);
        N variance = halve_lanes(squares, WARP, add) / count + constant<N>(p.eps);

        N scale = constant<N>(1) / through(variance, [](auto y) { return sqrt(y); });
        for (i64 nth = first + lane; nth < end; nth += WARP) job.out.at<Out>(nth) = cast<Out>((load(nth) - mean) * scale);
#ifdef Extra0
        if (lane == 0) job.extra[0].at<Extra0>(thread / WARP) = cast<Extra0>(mean);
#endif
#ifdef Extra1
        if (lane == 0) job.extra[1].at<Extra1>(thread / WARP) = cast<Extra1>(scale);
#endif
    }
}
