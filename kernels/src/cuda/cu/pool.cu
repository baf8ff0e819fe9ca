// Max and average pooling, with a thread to each output element.

struct Params {
    Window window;
    // A divisor of 0 stands for the number of elements.
    i64 is_max, count_padding, divisor;
};

KERNEL {
    FOR_EACH(nth, job.count) {
        i64 place = nth % p.window.output_len(), first = nth / p.window.output_len() * p.window.input_len();
        N result = constant<N>(p.is_max ? -__uint_as_float(0x7f800000) : 0);
        i64 count = 0, best = -1;
        p.window.each(place, false, [&](i64 source, i64) {
            N value = cast<N>(job.in[0].at<In0>(first + source));
            if (!p.is_max) {
                result = result + value;
            } else if (best < 0 || exceeds(value, result) || is_nan(value)) {
                result = value;
                best = source;
            }
            count++;
        });
        i64 divisor = p.divisor ? p.divisor : p.count_padding ? p.window.padded_len(place) : count;
        if (!p.is_max && divisor != 0) result = result / constant<N>(divisor);
        job.out.at<Out>(nth) = cast<Out>(result);
#ifdef Extra0
        job.extra[0].at<Extra0>(nth) = cast<Extra0>(best);
#endif
    }
}
