// Scans along rows. `in[1]` holds the states that launches leave for each other, if there are several.

struct Params {
    enum { IN_TURN, BRANCHES, TREES };
    i64 action, len;
    // A thread that goes in turn takes `span` elements of its row from `start`. A block has
    // `chunk / 2` threads and takes `span` elements too: a whole row, or one chunk.
    i64 start, span, chunk;
    double identity;
};

DEVICE i64 least(i64 a, i64 b) { return a < b ? a : b; }

DEVICE void in_turn(const Job& job, const Params& p, State* carries) {
    // Loading ahead hides the memory's latency.
    constexpr int AHEAD = 8;
    FOR_EACH(row, job.count / p.len) {
        State total = p.start > 0 ? carries[row] : constant<State>(p.identity), next[AHEAD];
        i64 end = row * p.len + least(p.start + p.span, p.len);
        for (i64 first = row * p.len + p.start; first < end; first += AHEAD) {
            for (int i = 0; i < AHEAD; i++) {
                if (first + i < end) next[i] = load(job, first + i);
            }
            for (int i = 0; i < AHEAD; i++) {
                if (first + i >= end) continue;
                total = combine(job, total, next[i]);
                job.out.at<Out>(first + i) = finish(total, p.len);
            }
        }
        if (p.len > p.span) carries[row] = total;
    }
}

DEVICE void by_trees(const Job& job, const Params& p, State* carries) {
    __shared__ State values[1024];
    // A chunk has a branch for each level of its tree, and one for its first element.
    int branches = 1;
    for (int size = 1; size < p.chunk; size *= 2) branches++;
    bool surveys = p.action == Params::BRANCHES;
    i64 spans = (p.len + p.span - 1) / p.span;

    for (i64 task = blockIdx.x; task < job.count / p.len * spans; task += gridDim.x) {
        i64 row = task / spans, start = task % spans * p.span, end = least(start + p.span, p.len);
        State total = start > 0 && !surveys ? carries[task * branches - 1] : constant<State>(p.identity);
        for (; start < end; start += p.chunk) {
            i64 first = row * p.len + start;
            int len = least(end - start, p.chunk);
            for (int at = threadIdx.x; at < len; at += blockDim.x) {
                State value = load(job, first + at);
                values[at] = at == 0 && !surveys ? combine(job, total, value) : value;
            }
            __syncthreads();
            // Sklansky: the second half of each group takes on the total of its first half.
            for (int half = 1, level = 1; half < p.chunk; half *= 2, level++) {
                int middle = threadIdx.x / half * 2 * half + half, at = middle + threadIdx.x % half;
                // The last chunk of a row may be short. Nothing follows it, so any state will do.
                if (surveys && at == 2 * half - 1) carries[task * branches + level] = values[at < len ? at : 0];
                if (at < len) values[at] = combine(job, values[middle - 1], values[at]);
                __syncthreads();
            }
            if (surveys && threadIdx.x == 0) carries[task * branches] = values[0];
            for (int at = threadIdx.x; at < len && !surveys; at += blockDim.x) {
                job.out.at<Out>(first + at) = finish(values[at], p.len);
            }
            total = values[len - 1];
            __syncthreads();
        }
    }
}

KERNEL {
    State* carries = (State*)job.in[1].data;
    if (p.action == Params::IN_TURN) in_turn(job, p, carries);
    else by_trees(job, p, carries);
}
