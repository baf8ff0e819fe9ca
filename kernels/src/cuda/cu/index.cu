// Gather and scatter. The inputs after the first are indices. `COMBINED`, if it is defined, is what
// an element `a` becomes when a scatter sends `b` to it.

struct Params {
    enum { GATHER, CHECK, SCATTER, MAKE_KEYS, SCATTER_BY_KEYS };
    i64 action;
    // Each thread takes `run` consecutive values.
    i64 run;
    // The values from `first` on have `key_count` keys. A key is the position of the element that a
    // value goes to, times `key_count`, plus the value's number in the batch.
    i64 *keys, first, key_count;
    i64 wrap, lookups;
    struct { i64 size, stride, index_bytes; } dims[MAX_INPUTS - 1];
};

constexpr i64 NO_KEY = 0x7fffffffffffffffll;

// How far the indices move the `nth` access; -1 if one of them is out of range.
DEVICE i64 displacement(const Job& job, const Params& p, i64 nth) {
    i64 total = 0;
    for (int lookup = 0; lookup < p.lookups; lookup++) {
        const Array& indices = job.in[lookup + 1];
        i64 bytes = p.dims[lookup].index_bytes, size = p.dims[lookup].size;
        i64 index = bytes == 8 ? indices.at<i64>(nth) : bytes == 4 ? indices.at<int>(nth) : indices.at<u8>(nth);
        i64 wrapped = p.wrap && index < 0 ? index + size : index;
        if (wrapped < 0 || wrapped >= size) {
            job.report({INDEX_OUT_OF_RANGE, lookup, index});
            return -1;
        }
        total += wrapped * p.dims[lookup].stride;
    }
    return total;
}

DEVICE void send(const Job& job, i64 nth, Out& target) {
#ifdef COMBINED
    N a = cast<N>(target), b = cast<N>(job.in[0].at<In0>(nth));
    target = cast<Out>(COMBINED);
#else
    target = cast<Out>(job.in[0].at<In0>(nth));
#endif
}

KERNEL {
    if (p.action == Params::MAKE_KEYS) {
        FOR_EACH(at, p.key_count) {
            i64 nth = p.first + at;
            p.keys[at] = nth < job.count ? (job.out.position(nth) + displacement(job, p, nth)) * p.key_count + at : NO_KEY;
        }
    } else if (p.action == Params::SCATTER_BY_KEYS) {
        // The keys are sorted. The thread at the first key of an element sends all of its values.
        FOR_EACH(start, p.key_count) {
            i64 position = p.keys[start] / p.key_count;
            if (p.keys[start] == NO_KEY || (start > 0 && p.keys[start - 1] / p.key_count == position)) continue;
            for (i64 at = start; at < p.key_count && p.keys[at] / p.key_count == position; at++) {
                send(job, p.first + p.keys[at] % p.key_count, ((Out*)job.out.data)[position]);
            }
        }
    } else {
        FOR_EACH(lane, job.count / p.run) for (i64 nth = lane * p.run; nth < (lane + 1) * p.run; nth++) {
            i64 shift = displacement(job, p, nth);
            if (shift < 0 || p.action == Params::CHECK) continue;
            if (p.action == Params::GATHER) job.out.at<Out>(nth) = cast<Out>((&job.in[0].at<In0>(nth))[shift]);
            else send(job, nth, (&job.out.at<Out>(nth))[shift]);
        }
    }
}
