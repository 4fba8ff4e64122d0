"""Rewriting a straight function in narrower integers, where that changes no value.

A user's rule computes in 64 bits, and a vector register holds four times as many
numbers of 16. LLVM does not narrow sums by itself. So this finds an interval for each
64-bit value of a function, from a bound on its arguments. If all of them fit a narrower
type, no operation can wrap in either type, and both give the same numbers.

It reads LLVM's text, and gives up at any use of a 64-bit value that is not listed here.
"""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import product, starmap
from typing import Final, NamedTuple

_INTEGER_TYPE: Final = re.compile(r"(?<![\w%.])i(\d+)\b")

_SIGN_BIT: Final = re.compile(r"([al]shr i64 %\S+), 63\b")

_ANNOTATIONS: Final = re.compile(
    r" #\d+|, ![\w.]+ !\d+| range\([^)]*\)"
    r"| (?:nsw|nuw|nneg|exact|disjoint|samesign|noundef|tail)(?= )"
)
"""What LLVM has learnt about the 64-bit code. Dropping it changes no meaning."""

_MOST_SHIFTED: Final = 14
"""Places. A shift by more may mean something else in 16 bits."""


class _NotListed(Exception):
    """The function does something whose interval is not known."""


class Interval(NamedTuple):
    low: int
    high: int

    @classmethod
    def around(cls, numbers: Iterable[int]) -> "Interval":
        listed = list(numbers)
        return cls(min(listed), max(listed))

    @property
    def bits(self) -> int:
        """Of the narrowest signed type that holds these numbers and their negatives."""
        return max(-self.low, self.high).bit_length() + 1


def _at_corners(function: Callable[[int, int], int]) -> Callable[..., Interval]:
    """For a function that is monotone in each operand, given the other."""
    return lambda *operands: Interval.around(starmap(function, product(*operands)))


def _one_of(*operands: Interval) -> Interval:
    return Interval.around(end for operand in operands for end in operand)


def _bitwise(*operands: Interval) -> Interval:
    either = _one_of(*operands)
    limit = 2 ** (either.bits - 1)
    return Interval(-limit if either.low < 0 else 0, limit - 1)


def _no_larger(*operands: Interval) -> Interval:
    """A signed quotient, remainder or absolute value."""
    largest = max(-operands[0].low, operands[0].high)
    return Interval(-largest, largest)


def _natural(*operands: Interval) -> Interval:
    """An unsigned operation that does not increase its first operand."""
    if _one_of(*operands).low < 0:
        raise _NotListed
    return Interval(0, operands[0].high)


def _shift(function: Callable[[int, int], int]) -> Callable[..., Interval]:
    def shifted(value: Interval, places: Interval) -> Interval:
        if not 0 <= places.low <= places.high <= _MOST_SHIFTED:
            raise _NotListed
        return _at_corners(function)(value, places)

    return shifted


def _shift_unsigned(*operands: Interval) -> Interval:
    _natural(*operands)
    return _shift(operator.rshift)(*operands)


_RESULTS: Final[dict[str, Callable[..., Interval]]] = {
    "add": _at_corners(operator.add),
    "sub": _at_corners(operator.sub),
    "mul": _at_corners(operator.mul),
    "shl": _shift(operator.lshift),
    "ashr": _shift(operator.rshift),
    "lshr": _shift_unsigned,
    **dict.fromkeys(["and", "or", "xor"], _bitwise),
    **dict.fromkeys(["sdiv", "srem", "abs"], _no_larger),
    **dict.fromkeys(["udiv", "urem", "uitofp"], _natural),
    **dict.fromkeys(["select", "phi", "freeze"], _one_of),
    **dict.fromkeys(["smax", "smin", "umax", "umin"], _one_of),
    # These give no 64-bit value, and read one alike at any width that holds it.
    **dict.fromkeys(["icmp", "sitofp", "trunc", "ret"], _one_of),
}


def bits_needed(instructions: Sequence[str], arguments: dict[str, int]) -> int:
    """The fewest bits in which the 64-bit integers of a function may be computed.

    Each instruction comes after those that it uses. `arguments` has the greatest value
    of each unsigned argument, by its name. The answer exceeds the width of every other
    integer, so that an extension or a truncation stays one.
    """
    intervals: dict[str, Interval] = {}
    bits = 1
    for instruction in instructions:
        text = _ANNOTATIONS.sub("", instruction)
        widths = set(map(int, _INTEGER_TYPE.findall(text)))
        for width in widths - {64}:
            bits = max(bits, width + 1)
        if 64 not in widths:
            continue
        target, _, operation = text.strip().rpartition(" = ")
        try:
            result, *operands = _values_in(operation, intervals, arguments)
        except (_NotListed, KeyError):
            return 64
        intervals[target] = result
        bits = max(bits, _one_of(result, *operands).bits)
    return bits


def _values_in(
    operation: str, intervals: dict[str, Interval], arguments: dict[str, int]
) -> list[Interval]:
    """The intervals of an operation's result, and of its 64-bit operands."""
    if extension := re.fullmatch(r"([sz])ext i(\d+) (\S+) to i64", operation):
        kind, width, source = extension.groups()
        values = 2 ** int(width)
        if kind == "s":
            return [Interval(-values // 2, values // 2 - 1)]
        return [Interval(0, arguments.get(source, values - 1))]
    if _SIGN_BIT.fullmatch(operation):
        return [Interval(-1, 1) if operation.startswith("ashr") else Interval(0, 1)]
    opcode, names = _parsed(operation)
    operands = [_interval_of(name, intervals) for name in names]
    return [_RESULTS[opcode](*operands), *operands]


def _parsed(operation: str) -> tuple[str, list[str]]:
    """An operation's name, and its 64-bit operands.

    >>> _parsed("icmp sgt i64 %a, 0"), _parsed("select i1 %c, i64 %a, i64 -1")
    (('icmp', ['%a', '0']), ('select', ['%a', '-1']))
    """
    opcode = operation.split()[0]
    if opcode == "phi":
        return opcode, re.findall(r"\[ ([^,]+),", operation)
    each_with_its_type = re.findall(r"i64 ([^@,) ]+)", operation)
    if call := re.match(r"call i64 @llvm\.(\w+)\.i64\(", operation):
        return call[1], each_with_its_type
    if opcode in ("select", "trunc", "sitofp", "uitofp"):
        return opcode, each_with_its_type
    _, _, after_the_type = operation.partition(" i64 ")
    return opcode, after_the_type.split(", ")


def _interval_of(name: str, intervals: dict[str, Interval]) -> Interval:
    if re.fullmatch(r"-?\d+", name):
        return Interval(int(name), int(name))
    return intervals[name]


def narrowed(text: str, bits: int) -> str:
    """Some functions, and the intrinsics that they call, with `bits` in place of 64."""
    text = _ANNOTATIONS.sub("", text)
    text = _SIGN_BIT.sub(rf"\1, {bits - 1}", text)
    text = re.sub(r"(@llvm\.\w+)\.i64\(", rf"\1.i{bits}(", text)
    return re.sub(r"(?<![\w%.])i64\b", f"i{bits}", text)
