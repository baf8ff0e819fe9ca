// Direct convolution and its transpose, with a thread to each output element.

struct Params {
    Window window;
    i64 channels_in, channels_out, groups, transposed, tf32;
};

KERNEL {
    i64 group_in = p.channels_in / p.groups, group_out = p.channels_out / p.groups;
    FOR_EACH(nth, job.count) {
        i64 plane = nth / p.window.output_len(), channel = plane % p.channels_out;
        i64 first = channel / group_out * group_in, image = plane / p.channels_out * p.channels_in;
        N total = constant<N>(0);
        p.window.each(nth % p.window.output_len(), p.transposed, [&](i64 source, i64 tap) {
            N dot = constant<N>(0);
            for (i64 c = 0; c < group_in; c++) {
                i64 filter = p.transposed ? (first + c) * group_out + channel % group_out : channel * group_in + c;
                N value = cast<N>(job.in[0].at<In0>((image + first + c) * p.window.input_len() + source));
                N weight = cast<N>(job.in[1].at<In1>(filter * p.window.len() + tap));
                dot = add_product(dot, factor(value, p.tf32), factor(weight, p.tf32));
            }
            total = total + dot;
        });
        if (INPUTS > 2) total = total + cast<N>(job.in[2].at<In2>(channel));
        job.out.at<Out>(nth) = cast<Out>(total);
    }
}
