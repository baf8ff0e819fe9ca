// Batched matrix products, through tiles in shared memory. Each element is summed left to right.

struct Params { i64 rows, columns, depth, tf32; };

constexpr int TILE = 16;

KERNEL {
    __shared__ N left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x % TILE, y = threadIdx.x / TILE;
    i64 across = (p.columns + TILE - 1) / TILE, down = (p.rows + TILE - 1) / TILE;
    i64 batches = job.count / (p.rows * p.columns);

    for (i64 tile = blockIdx.x; tile < batches * down * across; tile += gridDim.x) {
        i64 batch = tile / across / down, row = tile / across % down * TILE + y, column = tile % across * TILE + x;
        N total = constant<N>(0);
        for (i64 start = 0; start < p.depth; start += TILE) {
            if (row < p.rows && start + x < p.depth) {
                In0 value = job.in[0].at<In0>((batch * p.rows + row) * p.depth + start + x);
                left[y][x] = factor(cast<N>(value), p.tf32);
            }
            if (column < p.columns && start + y < p.depth) {
                In1 value = job.in[1].at<In1>((batch * p.depth + start + y) * p.columns + column);
                right[y][x] = factor(cast<N>(value), p.tf32);
            }
            __syncthreads();
            for (int k = 0; k < TILE && start + k < p.depth; k++) total = add_product(total, left[y][k], right[k][x]);
            __syncthreads();
        }
        if (row < p.rows && column < p.columns) {
            i64 nth = (batch * p.rows + row) * p.columns + column;
            if (INPUTS > 2) total = total + cast<N>(job.in[2].at<In2>(nth));
            job.out.at<Out>(nth) = cast<Out>(total);
        }
    }
}
