"""The bounds of Kearns and Ron (KR) and of Rubinstein and Simma (RS).

We follow the 1997 text of KR, and arXiv:1002.2044v1 for RS.

Logarithms are natural. `d` is the VC dimension, (beta1, beta2) are the stability
parameters and (gamma1, gamma2) those of overestimation, each a probability and then a
tolerance. R(a, b) stands for sqrt((d + 1) (ln(a m / d) + b) / m). A rational bound is a
`Fraction`, and any other is a float.

Each function gives the paper's bound. `error_stable_gap`, `gibbs_shortfall` and
`gibbs_gap` give our variant if asked, by `form="corrected"`. The work that the papers
quote is known to us only through them.
"""

from fractions import Fraction
from typing import Final, Literal, TypeAlias

from flint import arb, fmpz

from exactloo.arithmetic.balls import Irrational, Real, ball, root
from exactloo.arithmetic.random_walk import RandomWalk, mass, mass_cost
from exactloo.base.errors import ExactlooError, unknown
from exactloo.base.exact import Number, reduced, to_fraction, to_integer, to_probability
from exactloo.base.text import count_text, fraction_text
from exactloo.runtime.options import Options

Form: TypeAlias = Literal["corrected", "printed"]
FORMS: Final = ("corrected", "printed")


def uniform_convergence(d: int, m: int, delta: Number) -> Irrational:
    """KR-Thm2.1, Vapnik's bound on |train - true| of every hypothesis.

    It is VC = 2 sqrt((d (ln(2m/d) + 1) + ln(9/delta)) / m).

    >>> round(uniform_convergence(1, 30, 1), 4)
    0.986
    """
    d, m = _sizes(d, m)
    chance = to_positive_probability(delta, "delta")

    def enclose() -> arb:
        capacity = d * ((arb(2 * m) / d).log() + 1)
        return 2 * ((capacity + ball(9 / chance).log()) / m).sqrt()

    return Irrational(enclose)


def hypothesis_stable_gap(
    m: int, delta: Number, beta1: Number = 0, beta2: Number = 0
) -> Real:
    """KR-Thm3.1, on |loo - true|: sqrt((1/(2m) + 3 (beta1 + beta2)) / delta).

    The theorem is Devroye and Wagner's.
    """
    slack = 3 * sum(_pair("beta", beta1, beta2))
    size = to_integer(m, "m", 1)
    chance = to_positive_probability(delta, "delta")
    return root((Fraction(1, 2 * size) + slack) / chance)


def error_stable_gap(
    d: int,
    m: int,
    delta: Number,
    beta1: Number = 0,
    beta2: Number = 0,
    gamma1: Number = 0,
    gamma2: Number = 0,
    *,
    form: Form = "printed",
) -> Irrational:
    """KR-Thm4.1: (3 R(9, 1) + 3 beta1 + beta2 + gamma1 + gamma2) / delta.

    It bounds |loo - true|. Its proof allows each of the two tails a probability of up
    to delta. Our variant, `form="corrected"`, shares one delta between them:
    (3 R(2, 1) + beta1 + beta2 + 2 gamma1 + gamma2) / delta.
    """
    b1, b2 = _pair("beta", beta1, beta2)
    g1, g2 = _pair("gamma", gamma1, gamma2)
    if is_printed(form):
        return _gap(d, m, delta, (3, 9, 1), 3 * b1 + b2 + g1 + g2)
    return _gap(d, m, delta, (3, 2, 1), b1 + b2 + 2 * g1 + g2)


def erm_error_stability(
    d: int, m: int, beta1: Number, excess: Number = 0
) -> Irrational:
    """KR-Lem4.2, the beta2 of ERM's error stability: 2 VC(d, m - 1, beta1 / 2).

    KR-Thm4.3 adds `excess`.
    """
    size = to_integer(m, "m", 3)
    chance = to_positive_probability(beta1, "beta1")
    vc = uniform_convergence(d, size - 1, chance / 2)
    slack = to_nonnegative(excess, "excess")
    return Irrational(lambda: ball(slack) + 2 * ball(vc))


def erm_gap(d: int, m: int, delta: Number) -> Irrational:
    """KR-Thm4.2, on |loo - true| for ERM: 8 R(9, 2) / delta."""
    return _gap(d, m, delta, (8, 9, 2), Fraction(0))


def near_erm_gap(d: int, m: int, delta: Number, excess: Number = 0) -> Irrational:
    """KR-Thm4.3, on |loo - true|: (8 R(2, 2) + excess) / delta.

    The learner's training error is within `excess` of the least.
    """
    return _gap(d, m, delta, (8, 2, 2), to_nonnegative(excess, "excess"))


def randomized_gap(
    d: int,
    m: int,
    delta: Number,
    beta1: Number = 0,
    beta2: Number = 0,
    gamma1: Number = 0,
    gamma2: Number = 0,
) -> Irrational:
    """KR-Thm4.4: (3 R(2, 1) + 3 beta1 + beta2 + gamma1 + gamma2) / delta.

    We read it as an upper bound on |loo - true|, where our copy of the paper has "=".
    """
    b1, b2 = _pair("beta", beta1, beta2)
    g1, g2 = _pair("gamma", gamma1, gamma2)
    return _gap(d, m, delta, (3, 2, 1), 3 * b1 + b2 + g1 + g2)


def gibbs_shortfall(
    m: int, delta: Number, c: Number | None = None, *, form: Form = "printed"
) -> Irrational:
    """KR-Lem4.5, on how far loo falls below the mean train: c sqrt(ln(1/delta) / m).

    The lemma has c = 1. `form="corrected"` takes Hoeffding's c = 1 / sqrt(2), and a
    given `c` overrides both. The paper writes "log" with no base; for base 2, divide c
    by sqrt(ln 2).
    """
    c_squared = Fraction(1) if is_printed(form) else Fraction(1, 2)
    if c is not None:
        c_squared = to_nonnegative(c, "c") ** 2
    scale = c_squared / to_integer(m, "m", 1)
    chance = to_positive_probability(delta, "delta")
    return Irrational(lambda: (ball(scale) * ball(1 / chance).log()).sqrt())


def gibbs_overestimate(
    d: int, m: int, gamma: Number, beta1: Number = 0, beta2: Number = 0
) -> tuple[Real, Irrational]:
    """KR-Thm4.5, the parameters of overestimation.

    They are gamma1 = 2 gamma + 3 sqrt(beta1), and
    gamma2 = 2 sqrt(beta1) + 4 beta2 + 4 VC(d, m, gamma) + sqrt(ln(1/gamma) / m).
    The paper writes that last logarithm with no base.
    """
    b1, b2 = _pair("beta", beta1, beta2)
    g = to_positive_probability(gamma, "gamma")
    vc = uniform_convergence(d, m, g)
    coins = gibbs_shortfall(m, g, 1)
    rooted = root(b1)
    tolerance = Irrational(
        lambda: 2 * ball(rooted) + ball(4 * b2) + 4 * ball(vc) + ball(coins)
    )
    if isinstance(rooted, Fraction):
        return 2 * g + 3 * rooted, tolerance
    return Irrational(lambda: ball(2 * g) + 3 * ball(rooted)), tolerance


def gibbs_gap(
    d: int,
    m: int,
    delta: Number,
    beta1: Number = 0,
    beta2: Number = 0,
    *,
    form: Form = "printed",
) -> Irrational:
    """KR-Thm4.6, on |loo - true|: (10 R(9, 1) + 8 sqrt(beta1) + 5 beta2) / delta.

    Its 8 and 5 follow from KR-Thm4.5 and KR-Thm4.4. Our looser variant,
    `form="corrected"`, has 11 and 9 for 10 and 8. The 9 comes from our variant of
    KR-Thm4.1, which doubles gamma1. The 11 is a margin, and is not proved.

    KR-Thm4.5 and KR-Thm4.4 give somewhat over 10. But the sharper equation 18 in the
    proof of KR-Thm4.1, with both free probabilities 1/sqrt(m), stays within the printed
    10 at each size that we tried, up to m = 1e20.
    """
    b1, b2 = _pair("beta", beta1, beta2)
    if is_printed(form):
        of_r = 10
        of_root = 8
    else:
        of_r = 11
        of_root = 9
    slack = Irrational(lambda: of_root * ball(root(b1)) + ball(5 * b2))
    return _gap(d, m, delta, (of_r, 9, 1), slack)


def unstable_tail(beta1: Number, beta2: Number, tau: Number = 0) -> Fraction:
    """KR-Thm5.3 as printed, which is false: beta1 beta2 / 2 - tau.

    It is claimed to be below Pr[|loo - true| >= tau].
    """
    b1, b2 = _pair("beta", beta1, beta2)
    return b1 * b2 / 2 - to_nonnegative(tau, "tau")


def central_mass(n: int) -> Fraction:
    """C(n, floor(n/2)) / 2^n: the chance in KR-Thm5.1, and at odd n RS-Eq3's bound."""
    size = to_integer(n, "n")
    _check_memory("the central mass", size, 2 * size)
    return reduced(int(fmpz.bin_uiui(size, size // 2)), 2**size)


def majority_training(m: int) -> Irrational:
    """RS-Thm2.5 (1): 1 / sqrt(2 pi m).

    It is the training instability of a fair majority vote, as m grows. The theorem is
    Kutin and Niyogi's.
    """
    size = to_integer(m, "m", 1)
    return Irrational(lambda: (2 * size * arb.pi()).rsqrt())


def majority_weak(m: int, p: Number) -> Irrational:
    """RS-Thm2.5 (2), with its unstated O(1) as 0: exp(-(2 - 1/p)^2 m / 8).

    It bounds the weak hypothesis instability of a majority vote. The theorem is Kutin
    and Niyogi's.
    """
    size = to_integer(m, "m", 1)
    heads = to_probability(p, "p")
    if heads <= Fraction(1, 2):
        raise ExactlooError(f"p must be more than 1/2, not {fraction_text(heads, 40)}")
    return Irrational(lambda: ball(-((2 - 1 / heads) ** 2) * size / 8).exp())


def missed_minimizer(rivals: int, m: int, gap: Number) -> Irrational:
    """RS-Eq1, on the chance that ERM picks no minimiser: rivals * exp(-gap^2 m / 2).

    `gap` is the least excess error of a non-minimiser. As printed, `rivals` is |H| - 1,
    and |H| - |H*| is enough. With 2 (|H| - 1) this is our explicit form of RS-Thm2.6,
    Kutin and Niyogi's exp(-Omega(m)).
    """
    count = to_integer(rivals, "rivals")
    exponent = to_probability(gap, "gap") ** 2 * to_integer(m, "m", 1)
    return Irrational(lambda: count * ball(-exponent / 2).exp())


def lead_mass(n: int, disagreement: Number, lead: int) -> Fraction:
    """Our P_j for RS-Eq3: the chance that a minimiser leads by `lead` after n steps."""
    size = to_integer(n, "n")
    j = to_integer(lead, "lead")
    each_way = to_probability(disagreement, "disagreement") / 2
    walk = RandomWalk.of(size, up=each_way, down=each_way)
    _check_memory("the lead mass", size, mass_cost(walk, j, j, exact=True).bytes)
    return Fraction(mass(walk, j, j, exact=True))


def is_printed(form: object) -> bool:
    """Whether the form is "printed", and not "corrected"."""
    if not isinstance(form, str) or form not in FORMS:
        raise unknown("form", form, FORMS)
    return form == "printed"


def to_positive_probability(value: object, name: str) -> Fraction:
    """A probability that is not 0."""
    chance = to_probability(value, name)
    if chance == 0:
        raise ExactlooError(f"{name} must be more than 0")
    return chance


def to_nonnegative(value: object, name: str) -> Fraction:
    """A number that is not negative."""
    size = to_fraction(value, name)
    if size < 0:
        raise ExactlooError(
            f"{name} must not be negative, but is {fraction_text(size, 40)}"
        )
    return size


def _check_memory(name: str, n: int, memory: int) -> None:
    """Refuse a job that needs too much memory, since FLINT would end the process."""
    job = f"{name} at n = {count_text(n)}"
    Options.checked().check_cost(job, 0, memory, ["a smaller n"])


def _pair(name: str, chance: Number, tolerance: Number) -> tuple[Fraction, Fraction]:
    """The checked parameters `name`1 and `name`2: a probability, and a tolerance."""
    return to_probability(chance, f"{name}1"), to_nonnegative(tolerance, f"{name}2")


def _sizes(d: int, m: int) -> tuple[int, int]:
    d = to_integer(d, "d", 1)
    m = to_integer(m, "m", 2)
    if d >= m:
        raise ExactlooError(
            f"d must be less than the {count_text(m)} examples, but is {count_text(d)}"
        )
    return d, m


def _gap(
    d: int, m: int, delta: Number, constants: tuple[int, int, int], slack: Real
) -> Irrational:
    """(k R(a, b) + slack) / delta, for the constants (k, a, b)."""
    d, m = _sizes(d, m)
    chance = to_positive_probability(delta, "delta")
    k, a, b = constants

    def enclose() -> arb:
        r = ((d + 1) * ((arb(a * m) / d).log() + b) / m).sqrt()
        return (k * r + ball(slack)) / ball(chance)

    return Irrational(enclose)
