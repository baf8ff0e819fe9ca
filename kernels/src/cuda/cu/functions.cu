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

template <class T> DEVICE Complex<T> exp(Complex<T> z) {
    T size = exp(z.re);
    return {size * cos(z.im), z.im == 0 ? z.im : size * sin(z.im)};
}

template <class T> DEVICE Complex<T> log(Complex<T> z) {
    return {log(hypot(z.re, z.im)), atan2(z.im, z.re)};
}

template <class T> DEVICE Complex<T> sqrt(Complex<T> z) {
    if (is_zero(z)) return {0, z.im};
    T large = sqrt((hypot(z.re, z.im) + fabs(z.re)) / 2), small = fabs(z.im) / (2 * large);
    return z.re >= 0 ? Complex<T>{large, copysign(small, z.im)} : Complex<T>{small, copysign(large, z.im)};
}

template <class T> DEVICE Complex<T> sin(Complex<T> z) {
    return {sin(z.re) * cosh(z.im), cos(z.re) * sinh(z.im)};
}

template <class T> DEVICE Complex<T> cos(Complex<T> z) {
    return {cos(z.re) * cosh(z.im), -sin(z.re) * sinh(z.im)};
}

template <class T> DEVICE Complex<T> tanh(Complex<T> z) {
    T t = tanh(z.re), u = tan(z.im);
    return divide(Complex<T>{t, u}, Complex<T>{1, t * u});
}

template <class T> DEVICE T power(T base, T exponent) {
    if constexpr (is_complex<T>) {
        if (is_zero(exponent)) return constant<T>(1);
        return is_zero(base) ? base : exp(exponent * log(base));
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
    for (a = magnitude(a), b = magnitude(b); a != 0;) {
        T remainder = b % a;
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
