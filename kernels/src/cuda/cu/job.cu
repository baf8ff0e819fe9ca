// What every kernel is given. `job.rs` has the same structs.
//
// Each kernel is `kernel(Job, Params)`, and is compiled with these names defined: `In0`, `In1`, …
// and `Out` for the element types, and `N` for the type that it computes in. `Extra0`, `Extra1`
// and `Extra2` are the element types of the extra outputs, and are defined only if those are wanted.

constexpr int MAX_DIMS = 8;
constexpr int MAX_INPUTS = 8;
constexpr int MAX_EXTRA_OUTPUTS = 3;
constexpr int WARP = 32;

// Dims are listed fastest first.
struct Array {
    char* data;
    i64 rank;
    i64 sizes[MAX_DIMS];
    i64 strides[MAX_DIMS];

    // The position of the `nth` element in row-major order.
    DEVICE i64 position(i64 nth) const {
        i64 position = 0;
        for (int dim = 0; dim + 1 < rank; dim++) {
            i64 outer = nth / sizes[dim];
            position += (nth - outer * sizes[dim]) * strides[dim];
            nth = outer;
        }
        return position + nth * strides[rank - 1];
    }

    template <class T> DEVICE T& at(i64 nth) const { return ((T*)data)[position(nth)]; }
};

enum FaultKind { NO_FAULT, DIVISION_BY_ZERO, DOES_NOT_FIT, INDEX_OUT_OF_RANGE };

struct Fault {
    int kind, lookup;
    i64 index;
    double value;
};

struct Job {
    Array out;
    Array in[MAX_INPUTS];
    Array extra[MAX_EXTRA_OUTPUTS];
    // The number of output elements.
    i64 count;
    Fault* fault;

    // The first report stands. No trap is raised, so the context stays usable.
    DEVICE void report(Fault found) const {
        if (atomicCAS(&fault->kind, NO_FAULT, found.kind) == NO_FAULT) {
            fault->lookup = found.lookup;
            fault->index = found.index;
            fault->value = found.value;
        }
    }
};

// It spares each thread a copy of the parameters, and GPUs before Volta do not have it.
#if __CUDA_ARCH__ >= 700
#define SHARED_BY_GRID __grid_constant__
#else
#define SHARED_BY_GRID
#endif

#define KERNEL                                          \
    extern "C" __global__ void __launch_bounds__(1024)  \
        kernel(const SHARED_BY_GRID Job job, const SHARED_BY_GRID Params p)

// Shares `count` items out among all threads of the grid, neighbours to neighbours.
#define FOR_EACH(nth, count)                                                     \
    for (i64 nth = i64(blockIdx.x) * blockDim.x + threadIdx.x; nth < (count);    \
         nth += i64(gridDim.x) * blockDim.x)

// Consecutive elements that are moved with one access.
template <class T, int COUNT> struct alignas(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) Pack {
    T values[COUNT];
};

template <int COUNT, class T> DEVICE Pack<T, COUNT> load_pack(const T* first) {
    if ((unsigned long long)first % alignof(Pack<T, COUNT>) == 0) return *(const Pack<T, COUNT>*)first;
    Pack<T, COUNT> pack;
    for (int i = 0; i < COUNT; i++) pack.values[i] = first[i];
    return pack;
}
