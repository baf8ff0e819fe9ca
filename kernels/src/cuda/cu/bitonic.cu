// One step of a bitonic sort of the output, whose length is a power of two.

struct Params {
    // Keys that lie `distance` apart are compared, within runs of `run` that go up and down in turn.
    i64 run, distance;
};

KERNEL {
    i64* keys = (i64*)job.out.data;
    FOR_EACH(pair, job.count / 2) {
        i64 low = 2 * pair - (pair & (p.distance - 1)), high = low + p.distance;
        i64 a = keys[low], b = keys[high];
        if ((a > b) == !(low & p.run)) keys[low] = b, keys[high] = a;
    }
}
