// Reductions, in the order that the plan gives. FOLD names the fold; each thread keeps TOTALS states.

typedef FOLD Fold;
typedef Fold::State State;
static_assert(sizeof(State) <= 32, "the host allows 32 bytes for each block's state");

DEVICE State fold_thread(const Job& job, const Params& p, i64 output, i64 id) {
    State totals[TOTALS];
    for (State& total : totals) total = Fold::start(p);
    auto take = [&](int which, In0 x, i64 at) { totals[which] = Fold::step(totals[which], cast<N>(x), at, p); };
    i64 threads = p.width * p.height * p.blocks, first = output * p.len;

    if (p.vectorized) {
        // Before the first aligned address and after the last whole vector, threads take one each.
        const In0* row = &job.in[0].at<In0>(first);
        i64 shift = (p.offset + job.in[0].position(first)) % TOTALS, head = (TOTALS - shift) % TOTALS;
        i64 vectors = (p.len - head) / TOTALS, tail = head + vectors * TOTALS;
        if (id >= shift && id - shift < head) take(0, row[id - shift], id - shift);
        for (i64 vector = id; vector < vectors; vector += threads) {
            i64 at = head + vector * TOTALS;
            auto pack = load_pack<TOTALS>(row + at);
            for (int i = 0; i < TOTALS; i++) take(i, pack.values[i], at + i);
        }
        if (tail + id < p.len) take(0, row[tail + id], tail + id);
    } else {
        for (i64 round = id; round < p.len; round += threads * TOTALS) {
            for (int i = 0; i < TOTALS; i++) {
                i64 at = round + i * threads;
                if (at < p.len) take(i, job.in[0].at<In0>(first + at), at);
            }
        }
    }
    for (int i = 1; i < TOTALS; i++) totals[0] = Fold::merge(totals[0], totals[i], p);
    return totals[0];
}

// Among `count` threads that lie `spacing` apart, merges the second half onto the first until
// `until` remain. Every thread of the block must call it.
DEVICE State halve_threads(State state, int nth, int count, int until, int spacing, const Params& p) {
    __shared__ State states[1024];
    for (int half = count / 2; half >= until; half /= 2) {
        states[threadIdx.x] = state;
        __syncthreads();
        if (nth < half) state = Fold::merge(state, states[threadIdx.x + half * spacing], p);
        __syncthreads();
    }
    return state;
}

KERNEL {
    // Neighbouring threads read neighbouring elements: of one row, or else of neighbouring rows.
    int width = p.width, height = p.height, slots = p.slots;
    int x = threadIdx.x % width, slot = threadIdx.x / width % slots, y = threadIdx.x / width / slots;
    State* partials = (State*)job.in[1].data;
    i64 blocks = p.merges_blocks ? 1 : p.blocks, groups = (job.count + slots - 1) / slots;

    for (i64 task = blockIdx.x; task < groups * blocks; task += gridDim.x) {
        i64 output = task / blocks * slots + slot, block = task % blocks;
        i64 id = (block * height + y) * width + x;
        State state = Fold::start(p);
        if (output < job.count && p.merges_blocks) {
            for (i64 at = id; at < p.blocks; at += width * height) {
                state = Fold::merge(state, partials[output * p.blocks + at], p);
            }
        } else if (output < job.count) {
            state = fold_thread(job, p, output, id);
        }

        // The blocks' states are merged across the height first, and the threads' own across it last.
        if (p.merges_blocks) state = halve_threads(state, y, height, 1, width * slots, p);
        state = halve_threads(state, x, width, WARP, 1, p);
        auto merge = [&](State a, State b) { return Fold::merge(a, b, p); };
        state = halve_lanes(state, width < WARP ? width : WARP, merge);
        if (!p.merges_blocks) state = halve_threads(state, y, height, 1, width * slots, p);

        if (output >= job.count || x > 0 || y > 0) continue;
        if (blocks > 1) {
            partials[output * blocks + block] = state;
            continue;
        }
        job.out.at<Out>(output) = cast<Out>(Fold::finish(state, p));
#ifdef Extra0
        job.extra[0].at<Extra0>(output) = cast<Extra0>(Fold::extra(state));
#endif
    }
}
