"""Exponentials and logarithms without branches or calls, so that loops over them vectorize.

All are accurate to a few units in the last place. When called from Python, they use the standard library.
"""

import math
from collections.abc import Callable

from numba.extending import overload

from dgetlab.compiled.jit import HELPER_OPTIONS, inline_kernel
from dgetlab.compiled.simd import bitcast, fma

# ln 2 = LN2_HIGH + LN2_LOW. LN2_HIGH has trailing zero bits, so that its integer multiples are exact.
LN2_HIGH = 0.6931471803691238
LN2_LOW = 1.9082149292705877e-10
LN2 = math.log(2)
LOG2_E = 1 / math.log(2)
SQRT_2 = math.sqrt(2)
# Adding this constant rounds to an integer and leaves that integer in the low bits of the mantissa.
ROUNDING_SHIFT = 1.5 * 2.0**52
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
# The [6/6] Padé approximant of eˣ is (even + odd)/(even − odd), so a sigmoid needs only one division.
PADE_EVEN = (1 / 665280, 1 / 792, 5 / 44, 1.0)
PADE_ODD = (1 / 15840, 1 / 66, 1 / 2)
# The series of 2 atanh(r)/r, split by the parity of the power of r².
ATANH_EVEN = tuple(2 / k for k in range(17, 0, -4))
ATANH_ODD = tuple(2 / k for k in range(19, 0, -4))


def exp(x: float) -> float:
    """Return eˣ. In compiled code, x is clamped to ±700, so the result is never 0 or infinity."""
    return math.exp(x)


def sigmoid(x: float) -> float:
    """Return 1/(1 + e⁻ˣ)."""
    return math.exp(min(x, 0)) / (1 + math.exp(-abs(x)))


def softplus(x: float) -> float:
    """Return log(1 + eˣ)."""
    return max(x, 0) + math.log1p(math.exp(-abs(x)))


def log1p(x: float) -> float:
    """Return log(1 + x), for finite x > −1."""
    return math.log1p(x)


@inline_kernel
def _evaluate_polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Apply Horner's rule. `coefficients` starts with that of the highest power."""
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = fma(total, x, coefficients[k])
    return total


@inline_kernel
def _compute_exp_fraction(x: float) -> tuple[float, float]:
    """Return a numerator and a denominator whose quotient is eˣ."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    shifted = fma(x, LOG2_E, ROUNDING_SHIFT)
    power = shifted - ROUNDING_SHIFT
    remainder = fma(power, -LN2_LOW, fma(power, -LN2_HIGH, x))
    even = _evaluate_polynomial(PADE_EVEN, remainder * remainder)
    odd = remainder * _evaluate_polynomial(PADE_ODD, remainder * remainder)
    # Adding `power` to the exponent bits multiplies by 2^power.
    numerator = bitcast(bitcast(even + odd) + (bitcast(shifted) << 52))
    return numerator, even - odd


@inline_kernel
def _compute_log_ratio(r: float) -> float:
    """Return log((1 + r)/(1 − r)) for |r| ≤ 0.172, which covers ratios in [√½, √2]."""
    square = r * r
    odd = _evaluate_polynomial(ATANH_ODD, square * square)
    even = _evaluate_polynomial(ATANH_EVEN, square * square)
    return r * fma(odd, square, even)


@overload(exp, jit_options=HELPER_OPTIONS)
def _overload_exp(x: float) -> Callable[[float], float]:
    def compute_exp(x: float) -> float:
        numerator, denominator = _compute_exp_fraction(x)
        return numerator / denominator

    return compute_exp


@overload(sigmoid, jit_options=HELPER_OPTIONS)
def _overload_sigmoid(x: float) -> Callable[[float], float]:
    def compute_sigmoid(x: float) -> float:
        numerator, denominator = _compute_exp_fraction(x)
        return numerator / (numerator + denominator)

    return compute_sigmoid


@overload(softplus, jit_options=HELPER_OPTIONS)
def _overload_softplus(x: float) -> Callable[[float], float]:
    def compute_softplus(x: float) -> float:
        numerator, denominator = _compute_exp_fraction(-abs(x))
        # If 1 + numerator/denominator exceeds √2, take the logarithm of its half.
        is_halved = numerator > (SQRT_2 - 1) * denominator
        offset = denominator if is_halved else 0.0
        r = (numerator - offset) / (numerator + offset + (denominator + denominator))
        return _compute_log_ratio(r) + ((LN2 if is_halved else 0.0) + (x if x > 0 else 0.0))

    return compute_softplus


@overload(log1p, jit_options=HELPER_OPTIONS)
def _overload_log1p(x: float) -> Callable[[float], float]:
    def compute_log1p(x: float) -> float:
        # 1 + x = 2^power · mantissa, with the mantissa in [√½, √2).
        bits = bitcast(1.0 + x)
        exponent = (bits - SQRT_HALF_BITS) >> 52
        power = bitcast(bitcast(ROUNDING_SHIFT) + exponent) - ROUNDING_SHIFT
        # Near zero, x has the digits that 1 + x loses to rounding.
        mantissa_minus_one = x if exponent == 0 else bitcast(bits - (exponent << 52)) - 1.0
        logarithm = fma(power, LN2, _compute_log_ratio(mantissa_minus_one / (2.0 + mantissa_minus_one)))
        return logarithm if x > -1.0 else math.nan

    return compute_log1p
