// Element types, conversions between them, and arithmetic that rounds as the host's does.
// No CUDA header is used: NVRTC has none, and the tests compile these files for the host too.

typedef unsigned char u8;
typedef unsigned int u32;
typedef long long i64;

#define DEVICE __device__ inline

struct Bool { u8 bits; };
struct Half { unsigned short bits; };
struct BFloat { unsigned short bits; };
// Every operation on flags keeps the greater one.
struct Flag { u8 bits; };
template <class T> struct Complex { typedef T Part; T re, im; };

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> constexpr bool is_complex = false;
template <class T> constexpr bool is_complex<Complex<T>> = true;
template <class T> constexpr bool is_half = same<T, Half> || same<T, BFloat>;
template <class T> constexpr bool is_real = same<T, float> || same<T, double>;

DEVICE float widen(BFloat x) { return __uint_as_float(u32(x.bits) << 16); }

DEVICE BFloat to_bfloat(float x) {
    u32 bits = __float_as_uint(x);
    bits = x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
    return {(unsigned short)(bits >> 16)};
}

#ifdef __CUDA_ARCH__
DEVICE float widen(Half x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

DEVICE Half to_half(float x) {
    Half narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}
#else
DEVICE float widen(Half x) { return __builtin_bit_cast(_Float16, x); }
DEVICE Half to_half(float x) { return __builtin_bit_cast(Half, _Float16(x)); }
#endif

// The float on the way to 16 bits. A double is rounded to odd, so that it is rounded only once.
template <class S> DEVICE float shorten(S x) {
    float nearest = float(x);
    if constexpr (same<S, double>) {
        if (nearest == x || x != x) return nearest;
        u32 went_up = x < 0 ? nearest < x : nearest > x;
        return __uint_as_float((__float_as_uint(nearest) - went_up) | 1);
    } else {
        return nearest;
    }
}

// As the host converts, also where a float does not fit an integer type.
template <class T, class S> DEVICE T cast(S x) {
    if constexpr (same<T, S>) {
        return x;
    } else if constexpr (same<S, Flag>) {
        return cast<T>(x.bits);
    } else if constexpr (same<S, Bool>) {
        return cast<T>(int(x.bits != 0));
    } else if constexpr (is_half<S>) {
        return cast<T>(widen(x));
    } else if constexpr (is_complex<S> && is_complex<T>) {
        return {cast<typename T::Part>(x.re), cast<typename T::Part>(x.im)};
    } else if constexpr (is_complex<S> && same<T, Bool>) {
        return {u8(cast<Bool>(x.re).bits | cast<Bool>(x.im).bits)};
    } else if constexpr (is_complex<S>) {
        return cast<T>(x.re);
    } else if constexpr (is_complex<T>) {
        return {cast<typename T::Part>(x), cast<typename T::Part>(0)};
    } else if constexpr (same<T, Bool>) {
        return {u8(x != 0)};
    } else if constexpr (same<T, Flag>) {
        return {u8(x)};
    } else if constexpr (same<T, Half>) {
        return to_half(shorten(x));
    } else if constexpr (same<T, BFloat>) {
        return to_bfloat(shorten(x));
    } else if constexpr (is_real<S> && !is_real<T>) {
        i64 least = same<T, i64> || same<T, u8> ? -0x7fffffffffffffffll - 1 : -0x80000000ll;
        return T(x > double(least) && x < -double(least) ? i64(x) : least);
    } else {
        return T(x);
    }
}

#define ARITHMETIC(op)                                                                    \
    DEVICE Half operator op(Half a, Half b) { return to_half(widen(a) op widen(b)); }     \
    DEVICE BFloat operator op(BFloat a, BFloat b) { return to_bfloat(widen(a) op widen(b)); } \
    DEVICE Flag operator op(Flag a, Flag b) { return a.bits > b.bits ? a : b; }
ARITHMETIC(+)
ARITHMETIC(-)
ARITHMETIC(*)
ARITHMETIC(/)

template <class T> DEVICE Complex<T> operator-(Complex<T> a) { return {-a.re, -a.im}; }

template <class T> DEVICE Complex<T> operator+(Complex<T> a, Complex<T> b) {
    return {a.re + b.re, a.im + b.im};
}

template <class T> DEVICE Complex<T> operator-(Complex<T> a, Complex<T> b) {
    return {a.re - b.re, a.im - b.im};
}

template <class T> DEVICE Complex<T> operator*(Complex<T> a, Complex<T> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class T> DEVICE Complex<T> operator/(Complex<T> a, Complex<T> b) {
    T size = b.re * b.re + b.im * b.im;
    return {(a.re * b.re + a.im * b.im) / size, (a.im * b.re - a.re * b.im) / size};
}

template <class T> DEVICE bool operator==(Complex<T> a, Complex<T> b) {
    return a.re == b.re && a.im == b.im;
}

// A constant of a formula, as opposed to data.
template <class T> DEVICE T constant(double x) { return cast<T>(same<T, Flag> ? 0.0 : x); }

// Applies a real function, which is a generic lambda.
template <class T, class F> DEVICE T through(T x, F function) {
    if constexpr (same<T, Flag>) return x;
    else if constexpr (same<T, double>) return function(x);
    else return cast<T>(function(cast<float>(x)));
}

template <class T> DEVICE bool is_nan(T x) {
    if constexpr (is_complex<T>) return is_nan(x.re) || is_nan(x.im);
    else if constexpr (is_half<T>) return is_nan(widen(x));
    else if constexpr (is_real<T>) return x != x;
    else return false;
}

template <class T> DEVICE bool exceeds(T a, T b) {
    if constexpr (is_real<T> || same<T, i64>) return a > b;
    else return cast<float>(a) > cast<float>(b);
}

// Both give whichever operand is NaN.
template <class T> DEVICE T maximum(T a, T b) { return exceeds(b, a) || is_nan(b) ? b : a; }
template <class T> DEVICE T minimum(T a, T b) { return exceeds(a, b) || is_nan(b) ? b : a; }

// `a + b * c`, which for 32-bit and 64-bit floats is rounded only once.
template <class T> DEVICE T add_product(T a, T b, T c) {
    if constexpr (is_real<T>) return fma(b, c, a);
    else return a + b * c;
}

// Rounded to ten bits of mantissa if `tf32`, ties away from zero.
template <class T> DEVICE T factor(T x, bool tf32) {
    auto rounded = [](float y) {
        return y - y == 0 ? __uint_as_float((__float_as_uint(y) + 0x1000) & ~0x1fffu) : y;
    };
    return tf32 ? through(x, rounded) : x;
}
