// What a CUDA source needs to compile for the host. The driver supplies the `emulated_*` parts.

struct Index { unsigned x, y, z; };
extern "C" Index threadIdx, blockIdx, blockDim, gridDim;
extern "C" void emulated_barrier(int line);
extern "C" unsigned emulated_shuffle(unsigned mask, unsigned value, int flip);

#define __device__
#define __global__
#define __launch_bounds__(threads)
// One block runs at a time.
#define __shared__ static
#define __syncthreads() emulated_barrier(__LINE__)
#define __shfl_xor_sync emulated_shuffle

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }

inline int atomicCAS(int* address, int expected, int value) {
    int old = *address;
    if (old == expected) *address = value;
    return old;
}

// <cmath> would take longer to compile than the kernel does.
#define MATH(name)                                                          \
    template <class... More> float name(float x, More... more) { return __builtin_##name##f(x, more...); } \
    template <class... More> double name(double x, More... more) { return __builtin_##name(x, more...); }
MATH(atan2) MATH(ceil) MATH(copysign) MATH(cos) MATH(cosh) MATH(exp) MATH(fabs) MATH(floor)
MATH(fma) MATH(fmod) MATH(hypot) MATH(log) MATH(pow) MATH(rint) MATH(sin) MATH(sinh) MATH(sqrt)
MATH(tan) MATH(tanh) MATH(trunc)
MATH(acos) MATH(acosh) MATH(asin) MATH(asinh) MATH(atan) MATH(atanh) MATH(erf) MATH(erfc) MATH(exp2)
MATH(expm1) MATH(fmax) MATH(fmin) MATH(ldexp) MATH(lgamma) MATH(log10) MATH(log1p) MATH(log2)
MATH(nextafter)

// Unpacks the parameters of a launch for a kernel.
template <class A, class B> void call_with(void (*kernel)(A, B), void** parameters) {
    kernel(*(A*)parameters[0], *(B*)parameters[1]);
}
