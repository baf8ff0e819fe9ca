// Copies listed elements. `in[1]` holds, dim after dim from the last, each output index's
// displacement in the source.

struct Params { i64 rank, sizes[MAX_DIMS]; };

KERNEL {
    FOR_EACH(nth, job.count) {
        const i64* table = (const i64*)job.in[1].data;
        i64 position = 0, rest = nth;
        for (int dim = 0; dim < p.rank; dim++) {
            position += table[rest % p.sizes[dim]];
            table += p.sizes[dim];
            rest /= p.sizes[dim];
        }
        job.out.at<Out>(nth) = cast<Out>(((const In0*)job.in[0].data)[position]);
    }
}
