"""A copy of Python code in which arithmetic and calls go through hooks.

NumPy reports no overflow in a power or in an array, and its integers cannot be told to.
So the operators themselves are redirected. This is done to the bytecode, since a rule
that was typed at a prompt, or sent to a worker, has no source.

A hook is a constant of the new code, and is applied as `hook | operands`, because `|`
has had one encoding since Python 3.11 and calls have not. A new Python needs a look
here.
"""

import dis
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, pairwise
from types import CodeType
from typing import Any, Final

_NULL_IS_ON_TOP: Final = sys.version_info >= (3, 13)
"""A call has a slot for `self`, which is above the callee or, earlier, below it."""

_CALL_PREFIXES: Final = "KW_NAMES", "PRECALL"
_JUMP_PREFIXES: Final = 2
"""Every jump gets 24 bits, so that its length does not depend on its target."""

_EXEMPTIBLE: Final = "+", "-", "*", "+=", "-=", "*="

_STATEMENTS: Final = {
    "UNARY_NEGATIVE": ("negative", 1),
    "STORE_SUBSCR": ("store", 3),
    "STORE_SLICE": ("store slice", 4),
}
"""The hook for each of these instructions, and how many operands it takes."""


class Hook:
    """`hook | operands` calls the function with that tuple."""

    @staticmethod
    def of(function: Callable[[Any], Any]) -> "Hook":
        hook: Hook = type("Hook", (Hook,), {"__or__": staticmethod(function)})()
        return hook


def has_hooks(code: CodeType) -> bool:
    return bool(code.co_consts) and isinstance(code.co_consts[-1], Hook)


def with_hooks(
    code: CodeType, hooks: Mapping[str, Hook], exempt: frozenset[type]
) -> CodeType:
    """The code, and all code nested in it, with these hooks.

    An operator's hook is listed under its symbol, such as "*=". The hook "call" gets
    each callee, and returns what to call in its place. For the others see
    `_STATEMENTS`. For speed, `_EXEMPTIBLE` operators skip their hook between two
    `exempt` operands.
    """
    constants: list[Any] = [
        with_hooks(each, hooks, exempt) if isinstance(each, CodeType) else each
        for each in code.co_consts
    ]
    names = (*code.co_names, "__class__")
    asking_exempt = (
        _attribute(len(names) - 1) + _encoded("LOAD_CONST", len(constants)) + _IN
    )
    constants.append(exempt)
    applying = {
        name: _encoded("LOAD_CONST", len(constants) + index) + _encoded("SWAP", 2) + _OR
        for index, name in enumerate(hooks)
    }
    steps = list(_steps(code))
    pieces = list(_pieces(steps, applying, asking_exempt))
    starts = list(accumulate(map(len, pieces), initial=0))
    old_starts = [*(step.start for step in steps), len(code.co_code)]
    moved = dict(zip(old_starts, starts, strict=True))
    for index, step in enumerate(steps):
        if step.is_jump:
            distance = abs(moved[step.instruction.argval] - starts[index + 1]) // 2
            pieces[index] = step.jumping(distance)
    return code.replace(
        co_code=b"".join(pieces),
        co_consts=(*constants, *hooks.values()),
        co_names=names,
        co_stacksize=code.co_stacksize + 2,
        co_linetable=_line_table(code.co_firstlineno, steps, pieces),
        co_exceptiontable=_exception_table(code, moved),
    )


class _Step:
    """An instruction, with the prefixes that extend its argument, and its caches."""

    def __init__(self, instruction: Any, code: bytes, start: int, end: int) -> None:
        self.instruction = instruction
        self.name: str = instruction.opname
        self.argument: int = instruction.arg or 0
        self.start = start
        self.original = code[start:end]
        self.caches = code[instruction.offset + 2 : end]
        self.is_jump = instruction.opcode in dis.hasjrel

    def jumping(self, distance: int) -> bytes:
        return _encoded(self.name, distance, _JUMP_PREFIXES) + self.caches


def _steps(code: CodeType) -> Iterator[_Step]:
    content = code.co_code
    start = 0
    for instruction, following in pairwise([*dis.get_instructions(code), None]):
        if instruction and instruction.opname != "EXTENDED_ARG":
            end = following.offset if following else len(content)
            yield _Step(instruction, content, start, end)
            start = end


def _encoded(name: str, argument: int = 0, prefixes: int = 0) -> bytes:
    length = max(1 + prefixes, (argument.bit_length() + 7) // 8)
    *high, low = argument.to_bytes(length)
    extensions = b"".join(bytes([dis.EXTENDED_ARG, byte]) for byte in high)
    return extensions + bytes([dis.opmap[name], low])


def _example(expression: str, name: str) -> _Step:
    code = compile(expression, "", "eval")
    return next(step for step in _steps(code) if step.name.endswith(name))


_OR: Final = _example("a | b", "BINARY_OP").original
_IN: Final = _example("a in b", "CONTAINS_OP").original
_ATTRIBUTE_CACHES: Final = _example("a.b", "LOAD_ATTR").caches
_SKIP_IF_FALSE: Final = _example("b if a else c", "IF_FALSE")


def _attribute(index: int) -> bytes:
    """From Python 3.12 on, the lowest bit asks for a method."""
    argument = index << 1 if sys.version_info >= (3, 12) else index
    return _encoded("LOAD_ATTR", argument) + _ATTRIBUTE_CACHES


def _operator(step: _Step, applying: bytes, asking_exempt: bytes) -> bytes:
    hooked = _encoded("BUILD_TUPLE", 2) + applying
    if step.instruction.argrepr not in _EXEMPTIBLE:
        return hooked
    direct = step.original + _encoded("JUMP_FORWARD", len(hooked) // 2)
    for depth in 1, 2:
        skip = _encoded(_SKIP_IF_FALSE.name, len(direct) // 2) + _SKIP_IF_FALSE.caches
        direct = _encoded("COPY", depth) + asking_exempt + skip + direct
    return direct + hooked


def _pieces(
    steps: list[_Step], applying: dict[str, bytes], asking_exempt: bytes
) -> Iterator[bytes]:
    """The new code for each step. The distances of jumps are still to be filled in."""
    for index, step in enumerate(steps):
        if step.is_jump:
            yield step.jumping(0)
        elif step.name == "BINARY_OP" and step.instruction.argrepr in applying:
            yield _operator(step, applying[step.instruction.argrepr], asking_exempt)
        elif step.name in _STATEMENTS:
            hook, operands = _STATEMENTS[step.name]
            discard = _encoded("POP_TOP") if step.name.startswith("STORE") else b""
            yield _encoded("BUILD_TUPLE", operands) + applying[hook] + discard
        elif depth := _callee_depth(steps, index):
            swap = _encoded("SWAP", depth) if depth > 1 else b""
            yield swap + applying["call"] + swap + step.original
        else:
            yield _binding_methods(step)


def _callee_depth(steps: list[_Step], index: int) -> int:
    """How deep in the stack the callee lies, if a call begins at this step. Else 0."""
    if steps[index - 1].name in _CALL_PREFIXES:
        return 0
    while steps[index].name in _CALL_PREFIXES:
        index += 1
    call = steps[index]
    if call.name == "CALL":
        above = call.argument
    elif call.name == "CALL_KW":
        above = call.argument + 1
    elif call.name == "CALL_FUNCTION_EX":
        above = 2 if sys.version_info >= (3, 14) else 1 + (call.argument & 1)
    else:
        return 0
    return above + _NULL_IS_ON_TOP + 1


def _binding_methods(step: _Step) -> bytes:
    """Python looks a method up without binding it. The hook needs it bound."""
    is_flagged = sys.version_info >= (3, 12) and step.argument & 1
    if step.name == "LOAD_METHOD":
        lookup = _attribute(step.argument)
    elif step.name in ("LOAD_ATTR", "LOAD_SUPER_ATTR") and is_flagged:
        lookup = _encoded(step.name, step.argument - 1) + step.caches
    else:
        return step.original
    lookup += _encoded("PUSH_NULL")
    return lookup if _NULL_IS_ON_TOP else lookup + _encoded("SWAP", 2)


def _line_table(line: int, steps: list[_Step], pieces: list[bytes]) -> bytes:
    """An entry covers up to 8 words, and gives the change of line but no columns."""
    table = bytearray()
    for step, piece in zip(steps, pieces, strict=True):
        for left in range(len(piece) // 2, 0, -8):
            change = (step.instruction.positions.lineno or line) - line
            line += change
            table.append(0b1_1101_000 | min(left, 8) - 1)
            *digits, last = reversed(_base_64(abs(change) << 1 | (change < 0)))
            table.extend([*(64 | digit for digit in digits), last])
    return bytes(table)


def _exception_table(code: CodeType, moved: dict[int, int]) -> bytes:
    """An entry is a start, a length, a handler and a depth. Its first bit is set."""
    table = bytearray()
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        first = len(table)
        start = moved[entry.start] // 2
        length = moved[entry.end] // 2 - start
        handler = moved[entry.target] // 2
        for number in start, length, handler, entry.depth << 1 | entry.lasti:
            *digits, last = _base_64(number)
            table.extend([*(64 | digit for digit in digits), last])
        table[first] |= 128
    return bytes(table)


def _base_64(number: int) -> list[int]:
    """The digits, highest first. In both tables, 64 marks one that is not the last."""
    high, low = divmod(number, 64)
    return [*_base_64(high), low] if high else [low]
