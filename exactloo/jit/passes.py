"""The steps that we add to Numba's compiler, for a user's function.

After type inference, the function is proved, and its checks are put in. A check does
not branch: it leaves its number in a variable, the *flag*. The function tests that
before it returns, and raises `Doubt`. This reaches into Numba's intermediate code, so a
new Numba needs a look here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Final

from numba import config, types
from numba.core import analysis, inline_closurecall, ir
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.typed_passes import NopythonRewrites, NopythonTypeInference
from numba.core.untyped_passes import LiteralPropagationSubPipelinePass, LiteralUnroll
from numba.extending import intrinsic

from exactloo.jit import checks
from exactloo.jit.checks import require_bound
from exactloo.jit.parts import KeepingSource
from exactloo.jit.proof import Proof
from exactloo.jit.steps import Step
from exactloo.jit.unproved import Doubt, Unproved
from exactloo.jit.values import NUMPYS, PYTHONS, bare

_FLAG: Final = "$flag"


@intrinsic
def _flagged(context: Any, flag: Any, doubt: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flag, doubt, number = arguments
        return builder.select(doubt, number, flag)

    return types.int64(types.int64, types.boolean, types.int64), emit


def _raising(doubts: list[str]) -> Any:
    """`function(flag)` raises the doubt that has this number, counting from 1."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (flag,) = arguments
        with builder.if_then(builder.icmp_signed("!=", flag, flag.type(0)), False):
            for number, doubt in enumerate(doubts, 1):
                with builder.if_then(
                    builder.icmp_signed("==", flag, flag.type(number))
                ):
                    context.call_conv.return_user_exc(builder, Doubt, (doubt,))
        return context.get_dummy_value()

    return intrinsic(lambda context, flag: (types.none(types.int64), emit))


class _Editor:
    """Inserts typed statements before a place in a block."""

    def __init__(self, state: Any, block: Any, index: int) -> None:
        self.state = state
        self.block = block
        self.index = index
        self.place = block.body[index].loc
        self.flag = ir.Var(block.scope, _FLAG, self.place)

    @classmethod
    def before(cls, state: Any, block: Any, statement: Any) -> "_Editor":
        return cls(state, block, [*map(id, block.body)].index(id(statement)))

    def assign(self, variable: Any, value: Any) -> None:
        self.block.body.insert(self.index, ir.Assign(value, variable, self.place))
        self.index += 1

    def new(self, value: Any, kind: Any) -> Any:
        name = f"$check.{len(self.state.typemap)}"
        variable = ir.Var(self.block.scope, name, self.place)
        self.state.typemap[name] = kind
        self.assign(variable, value)
        return variable

    def call(self, function: Any, arguments: list[Any]) -> Any:
        context = self.state.typingctx
        context.refresh()
        kind = context.resolve_value_type(function)
        callee = self.new(ir.Global("check", function, self.place), kind)
        call = ir.Expr.call(callee, arguments, (), self.place)
        given = [bare(self.state.typemap[each.name]) for each in arguments]
        signature = context.resolve_function_type(kind, tuple(given), {})
        self.state.calltypes[call] = signature
        return self.new(call, signature.return_type)

    def item(self, pair: Any, index: int) -> Any:
        item = ir.Expr.static_getitem(pair, index, None, self.place)
        self.state.calltypes[item] = None
        return self.new(item, self.state.typemap[pair.name][index])

    def flag_if(self, doubt: Any, number: int) -> None:
        constant = self.new(ir.Const(number, self.place), types.int64)
        self.assign(self.flag, self.call(_flagged, [self.flag, doubt, constant]))


def _put_in_checks(state: Any, proof: Proof) -> None:
    state.typemap[_FLAG] = types.int64
    doubts = []
    for step, source in proof.widened:
        doubts.append(f"an integer of over 53 bits as a float in {step.place}")
        for editor in _after_definitions(state, proof, source, step):
            editor.flag_if(editor.call(checks.is_long, [source]), len(doubts))
    for step, form in proof.forms:
        doubts.append(f"{step.name} in {step.place}")
        editor = _Editor.before(state, step.block, step.statement)
        pair = editor.call(form.check, step.operands)
        editor.flag_if(editor.item(pair, 1), len(doubts))
        if step.target:
            result = editor.item(pair, 0)
            if _changes_order(
                proof.code.type_of(result), proof.code.type_of(step.target)
            ):
                raise Unproved(f"{step.name} of a transposed table", step.place)
            editor.assign(step.target, result)
        del step.block.body[editor.index]
    if doubts:
        _test_the_flag(state, doubts)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)


def _changes_order(given: Any, wanted: Any) -> bool:
    """Some checks make their tables row by row, whatever the order of the operands."""
    return {getattr(kind, "layout", None) for kind in (given, wanted)} == {"C", "F"}


def _after_definitions(state: Any, proof: Proof, source: Any, step: Step) -> Any:
    """Where a variable can be checked. Where paths merge, it may have no value."""
    if not isinstance(proof.code.type_of(source), types.Integer):
        raise Unproved("turning a tuple's integers into floats", step.place)
    for each in proof.code.steps:
        if each.target and each.target.name == source.name:
            editor = _Editor.before(state, each.block, each.statement)
            editor.index += 1
            yield editor


def _test_the_flag(state: Any, doubts: list[str]) -> None:
    """Also before each turn of a `while` loop, which a wrapped number may never end."""
    blocks = state.func_ir.blocks
    start = _Editor(state, blocks[min(blocks)], 0)
    start.assign(start.flag, ir.Const(0, start.place))
    loops = analysis.compute_cfg_from_blocks(blocks).loops()
    raising = _raising(doubts)
    for label, block in blocks.items():
        is_while = label in loops and not any(block.find_exprs("iternext"))
        if is_while or isinstance(block.terminator, ir.Return):
            editor = _Editor(state, block, len(block.body) - 1)
            editor.call(raising, [editor.flag])


@register_pass(mutates_CFG=False, analysis_only=False)
class _ProveRule(FunctionPass):  # type: ignore[misc]
    _name = "exactloo_prove_rule"
    is_helper = False

    def __init__(self) -> None:  # Abstract in Numba's class.
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        proof = state.metadata["proof"] = Proof(state, self.is_helper)
        _put_in_checks(state, proof)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _ProveHelper(_ProveRule):
    _name = "exactloo_prove_helper"
    is_helper = True


@register_pass(mutates_CFG=False, analysis_only=False)
class _SpellDtypes(FunctionPass):  # type: ignore[misc]
    """Numba takes `a.astype(np.float64)`, but not `a.astype(float)`.

    So `bool`, `int` and `float` become NumPy's types where they are arguments. The only
    listed operations that take a type take it as a dtype.
    """

    _name = "exactloo_spell_dtypes"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        first = blocks[min(blocks)]
        state.func_ir._definitions = build_definitions(blocks)
        assignments = []

        def spelled(argument: Any) -> Any:
            definition = guard(get_definition, state.func_ir, argument)
            for python, numpy in zip(PYTHONS, NUMPYS, strict=True):
                if isinstance(definition, ir.Global) and definition.value is python:
                    variable = first.scope.redefine("$dtype", argument.loc)
                    dtype = ir.Global("dtype", numpy, argument.loc)
                    assignments.append(ir.Assign(dtype, variable, argument.loc))
                    return variable
            return argument

        for block in blocks.values():
            for call in block.find_exprs("call"):
                call.args = list(map(spelled, call.args))
                call.kws = [(name, spelled(each)) for name, each in call.kws]
        first.body[:0] = assignments
        state.func_ir._definitions = build_definitions(blocks)
        return bool(assignments)


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckUnbound(FunctionPass):  # type: ignore[misc]
    """Python raises for a variable that has no value yet, where Numba reads 0.

    So each variable that may be read so early gets a twin, which says if it has a
    value.
    """

    _name = "exactloo_check_unbound"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        first = blocks[min(blocks)]
        twins = {
            name: first.scope.redefine("is_bound", first.loc)
            for name in sorted(_read_before_written(blocks))
            if "$" not in name
        }
        for block in blocks.values():
            block.body = [
                new
                for old in block.body
                for new in _with_twins(old, twins, block.scope)
            ]
        first.body[:0] = [
            ir.Assign(ir.Const(False, first.loc), twin, first.loc)
            for twin in twins.values()
        ]
        state.func_ir._definitions = build_definitions(blocks)
        return bool(twins)


def _read_before_written(blocks: dict[int, Any]) -> set[str]:
    """The variables that some path from the function's start reads before it writes."""
    uses = analysis.compute_use_defs(blocks)
    live: dict[int, set[str]] = {label: set(uses.usemap[label]) for label in blocks}
    changed = True
    while changed:
        changed = False
        for label, block in blocks.items():
            for successor in block.terminator.get_targets():
                new = live[successor] - uses.defmap[label] - live[label]
                live[label] |= new
                changed |= bool(new)
    return live[min(blocks)]


def _with_twins(statement: Any, twins: dict[str, Any], scope: Any) -> Iterator[Any]:
    place = statement.loc
    read = [each.name for each in statement.list_vars()]
    is_assignment = isinstance(statement, ir.Assign)
    if is_assignment:
        read.remove(statement.target.name)
    for name in sorted(twins.keys() & read):
        callee = scope.redefine("$require_bound", place)
        yield ir.Assign(ir.Global("require_bound", require_bound, place), callee, place)
        call = ir.Expr.call(callee, [twins[name]], (), place)
        yield ir.Assign(call, scope.redefine("$required", place), place)
    yield statement
    if is_assignment and statement.target.name in twins:
        yield ir.Assign(ir.Const(True, place), twins[statement.target.name], place)


@cache
def user_options(is_helper: bool) -> dict[str, Any]:
    """Numba's options for a user's function. They check every index, come what may."""

    class UserCompiler(Compiler):  # type: ignore[misc]
        def define_pipelines(self) -> Any:
            if not is_helper:
                codegen = self.state.targetctx.codegen()
                name = self.state.func_id.func_qualname
                self.state.library = KeepingSource(codegen, name)
            (pipeline,) = super().define_pipelines()
            # Numba would fuse array operations, and give them the meaning of numbers'.
            _leave_out(pipeline, NopythonRewrites)
            if not is_helper:
                # It would answer `isinstance` by its own types, and leave no step.
                _leave_out(pipeline, LiteralPropagationSubPipelinePass)
                pipeline.add_pass_after(_CheckUnbound, LiteralUnroll)
                pipeline.add_pass_after(_SpellDtypes, LiteralUnroll)
            proving = _ProveHelper if is_helper else _ProveRule
            pipeline.add_pass_after(proving, NopythonTypeInference)
            pipeline.finalize()
            return [pipeline]

        def compile_extra(self, function: Any) -> Any:
            """Numba holds its lock, so no other thread sees these settings."""
            with (
                _setting(config, "BOUNDSCHECK", None),  # It would override ours.
                _setting(inline_closurecall, "enable_inline_arraycall", False),
            ):
                return super().compile_extra(function)

    return {"boundscheck": True, "pipeline_class": UserCompiler}


def _leave_out(pipeline: Any, unwanted: type) -> None:
    pipeline.passes = [each for each in pipeline.passes if each[0] is not unwanted]


@contextmanager
def _setting(module: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, before)
