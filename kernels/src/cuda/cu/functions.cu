// What the expressions of elementwise functions may call, beyond CUDA's own math.

constexpr double PI = 3.14159265358979323846;

template <class T> DEVICE bool is_zero(T x) { return !cast<Bool>(x).bits; }

template <class T> DEVICE bool is_infinite(T x) {
    if constexpr (is_complex<T>) return is_infinite(x.re) || is_infinite(x.im);
    else return !is_nan(x) && is_nan(x - x);
}

template <class T> DEVICE T magnitude(T x) {
    if constexpr (is_complex<T>) return {hypot(x.re, x.im), 0};
    else if constexpr (is_real<T>) return fabs(x);
    else return x < 0 ? -x : x;
}

template <class T> DEVICE T sign(T x) {
    if constexpr (is_complex<T>) return is_zero(x) ? T{} : T{x.re / hypot(x.re, x.im), x.im / hypot(x.re, x.im)};
    else return (x > 0) - (x < 0);
}

template <class T> DEVICE auto angle(T x) {
    if constexpr (is_complex<T>) return atan2(x.im, x.re);
    else return atan2(T(0), x);
}

// Rounding leaves integers as they are.
#define ROUNDING(name, function)                        \
    template <class T> DEVICE T name(T x) {             \
        if constexpr (is_real<T>) return function(x);   \
        else return x;                                  \
    }
ROUNDING(round_down, floor)
ROUNDING(round_up, ceil)
ROUNDING(round_to_zero, trunc)
ROUNDING(round_to_even, rint)

// For complex numbers, Smith's method.
template <class T> DEVICE T divide(T a, T b) {
    if constexpr (is_complex<T>) {
        typedef typename T::Part Part;
        if (is_zero(b)) return {a.re / Part(0), a.im / Part(0)};
        if (fabs(b.re) >= fabs(b.im)) {
            Part ratio = b.im / b.re, scale = 1 / (b.re + b.im * ratio);
            return {(a.re + a.im * ratio) * scale, (a.im - a.re * ratio) * scale};
        }
        Part ratio = b.re / b.im, scale = 1 / (b.im + b.re * ratio);
        return {(a.re * ratio + a.im) * scale, (a.im * ratio - a.re) * scale};
    } else {
        return a / b;
    }
}

// The complex functions are computed in double, and treat infinities and NaN as `cpu/complex.rs` does.
constexpr double MAX_EXPONENT = 709;

DEVICE double not_a_number() { return __uint_as_float(0x7fc00000); }
DEVICE bool is_finite(double x) { return x - x == 0; }

// It overflows only if the product does. A zero stays, whatever `x` is.
DEVICE double times_exp(double factor, double x) {
    if (factor == 0) return factor;
    if (!(x > MAX_EXPONENT)) return factor * exp(x);
    double root = exp(x / 4);
    return factor * root * root * root * root;
}

// `a * cosh(x)` and `b * sinh(x)`, with the same care.
DEVICE Complex<double> times_cosh_and_sinh(double a, double b, double x) {
    if (fabs(x) <= MAX_EXPONENT) return {a * cosh(x), b * sinh(x)};
    return {times_exp(a, fabs(x) - log(2.0)), times_exp(x < 0 ? -b : b, fabs(x) - log(2.0))};
}

// A power of four that keeps a magnitude from overflowing or from losing bits.
DEVICE double safe_scale(double x, double y) {
    double large = fmax(fabs(x), fabs(y));
    return large >= 1e300 ? 0.25 : large < 1e-300 ? 0x1p108 : 1;
}

template <class T> DEVICE Complex<T> exp(Complex<T> z) {
    double x = z.re, y = z.im;
    if (is_infinite(x) && !is_finite(y)) return {T(x > 0 ? x : 0), T(x > 0 ? not_a_number() : copysign(0.0, y))};
    return {T(times_exp(cos(y), x)), T(times_exp(sin(y), x))};
}

template <class T> DEVICE Complex<T> log(Complex<T> z) {
    double x = z.re, y = z.im, scale = safe_scale(x, y);
    return {T(log(hypot(x * scale, y * scale)) - log(scale)), T(atan2(y, x))};
}

template <class T> DEVICE Complex<T> sqrt(Complex<T> z) {
    if (is_infinite(z.im)) return {fabs(z.im), z.im};
    if (is_zero(z)) return {0, z.im};
    double x = z.re, y = z.im, scale = safe_scale(x, y);
    double large = sqrt((fabs(x) * scale + hypot(x * scale, y * scale)) / 2) / sqrt(scale), small = fabs(y) / (2 * large);
    return {T(x >= 0 ? large : small), T(copysign(x >= 0 ? small : large, y))};
}

template <class T> DEVICE Complex<T> sin(Complex<T> z) {
    double x = z.re, y = z.im;
    if (is_finite(x)) return cast<Complex<T>>(times_cosh_and_sinh(sin(x), cos(x), y));
    return {T(not_a_number()), T(y == 0 ? y : is_infinite(y) ? fabs(y) : not_a_number())};
}

template <class T> DEVICE Complex<T> cos(Complex<T> z) {
    double x = z.re, y = z.im;
    if (is_finite(x)) return cast<Complex<T>>(times_cosh_and_sinh(cos(x), sin(x), -y));
    return {T(is_infinite(y) ? fabs(y) : not_a_number()), T(y == 0 ? 0 : not_a_number())};
}

template <class T> DEVICE Complex<T> tanh(Complex<T> z) {
    double x = z.re, y = z.im, sine = sin(y), cosine = cos(y);
    if (!is_finite(y) && is_infinite(x)) return {T(copysign(1.0, x)), T(copysign(0.0, y))};
    if ((!is_finite(y) && x == 0) || (is_nan(x) && y == 0)) return {z.re, T(y == 0 ? y : not_a_number())};
    if (fabs(x) > MAX_EXPONENT / 2 && is_finite(y)) return {T(copysign(1.0, x)), T(4 * sine * cosine * exp(-2 * fabs(x)))};
    double divisor = sinh(x) * sinh(x) + cosine * cosine;
    return {T(sinh(x) * cosh(x) / divisor), T(sine * cosine / divisor)};
}

// In C, a number with an infinite part stays infinite in a product whose parts would both be NaN.
template <class T> DEVICE Complex<T> product_as_in_c(Complex<T> a, Complex<T> b) {
    Complex<T> product = a * b, straight{a.re * b.re, a.im * b.im}, crossed{a.re * b.im, a.im * b.re};
    bool has_infinity = is_infinite(a) || is_infinite(b) || is_infinite(straight) || is_infinite(crossed);
    if (!is_nan(product.re) || !is_nan(product.im) || !has_infinity) return product;
    auto direction = [](Complex<T> z) {
        auto of_part = [&](T part) { return is_nan(part) || is_infinite(z) ? copysign(T(is_infinite(part)), part) : part; };
        return Complex<T>{of_part(z.re), of_part(z.im)};
    };
    T infinity = __uint_as_float(0x7f800000);
    product = direction(a) * direction(b);
    return {product.re * infinity, product.im * infinity};
}

template <class T> DEVICE T power(T base, T exponent) {
    if constexpr (is_complex<T>) {
        return exp(product_as_in_c(exponent, log(base)));
    } else if constexpr (is_real<T>) {
        return pow(base, exponent);
    } else {
        if (exponent < 0 && base != 1 && base != -1) return 0;
        unsigned long long result = 1, square = base;
        for (auto bits = (unsigned long long)exponent; bits > 0; bits /= 2, square *= square) {
            if (bits % 2) result *= square;
        }
        return result;
    }
}

template <class T> DEVICE T logit(T x) { return log(x / (1 - x)); }

template <class T> DEVICE T log_add_exp(T a, T b) {
    return is_infinite(a) && a == b ? a : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

template <class T> DEVICE T log_add_exp2(T a, T b) {
    return is_infinite(a) && a == b ? a : fmax(a, b) + log1p(exp2(-fabs(a - b))) * T(1.4426950408889634);
}

template <class T> DEVICE T elu(T x, T alpha, T scale, T rate) {
    return x > 0 ? x * scale : expm1(x * rate) * (alpha * scale);
}

template <class T> DEVICE T gelu_by_tanh(T x) {
    return x * T(0.5) * (1 + tanh(T(0.79788456080286536) * (x + T(0.044715) * (x * x * x))));
}

template <class T> DEVICE T softplus(T x, T beta, T threshold) {
    return x * beta > threshold ? x : log1p(exp(x * beta)) / beta;
}

// The neighbour among the values of `Stored`, whose bits count its size upwards from zero.
template <class Stored, class T> DEVICE Stored next_after(T from, T towards) {
    if constexpr (is_half<Stored>) {
        if (is_nan(from) || is_nan(towards)) return cast<Stored>(from + towards);
        if (from == towards) return cast<Stored>(towards);
        if (from == 0) return {(unsigned short)(towards < 0 ? 0x8001 : 1)};
        return {(unsigned short)(cast<Stored>(from).bits + ((from < towards) == (from > 0) ? 1 : -1))};
    } else {
        return nextafter(from, towards);
    }
}

template <class T> DEVICE T gcd(T a, T b) {
    while (a != 0) {
        T remainder = a == -1 ? 0 : b % a;
        b = a, a = remainder;
    }
    return b;
}

// What an integer division by zero gives.
struct ByZero {
    enum { FAULT, DIVIDEND, BY_SIGN };
    i64 kind, negative, zero, positive;
};

template <class T> struct Division { T quotient, remainder; };

template <class T> DEVICE Division<T> division(T a, T b, bool floors, const ByZero& rule, const Job& job) {
    T remainder, quotient;
    if constexpr (is_real<T>) {
        remainder = fmod(a, b);
        if (!floors || b == 0) return {trunc(a / b), remainder};
        quotient = (a - remainder) / b;
    } else {
        if (b == 0) {
            if (rule.kind == ByZero::FAULT) job.report({DIVISION_BY_ZERO});
            T result = rule.kind == ByZero::DIVIDEND ? a : a < 0 ? rule.negative : a > 0 ? rule.positive : rule.zero;
            return {result, result};
        }
        if (b == -1) return {-a, 0};
        quotient = a / b, remainder = a % b;
    }
    if (floors && remainder != 0 && (remainder < 0) != (b < 0)) quotient -= 1, remainder += b;
    if constexpr (is_real<T>) {
        T below = floor(quotient);
        quotient = quotient == 0 ? copysign(T(0), a / b) : quotient - below > T(0.5) ? below + 1 : below;
    }
    return {quotient, remainder};
}

// A float as an integer of type `T`: saturated in a register, of which `T` keeps the low bits.
template <class T, class S> DEVICE T truncate(S source, const Job& job) {
    constexpr bool wide = same<T, i64> || same<T, u8>;
    constexpr i64 greatest = wide ? 0x7fffffffffffffffll : 0x7fffffff;
    double x = cast<double>(source);
    if (x != x) {
        if (wide) job.report({DOES_NOT_FIT, 0, 0, x});
        return T(same<S, double> ? -greatest - 1 : 0);
    }
    return T(x >= double(greatest) ? greatest : x <= -double(greatest) - 1 ? -greatest - 1 : i64(x));
}

template <class F> DEVICE bool is_close(F a, F b, F rtol, F atol, bool equal_nan) {
    F gap = magnitude(a - b);
    return a == b || (equal_nan && is_nan(a) && is_nan(b))
        || (!is_infinite(gap) && gap <= magnitude(b * rtol) + atol);
}
