"""Makes every small change to a module's syntax tree, one at a time."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator

_SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
}
_NAMES = {"min": "max", "max": "min", "any": "all", "all": "any"}


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    changed = copy.deepcopy(node)
    match changed:
        case ast.Compare(ops=[operator]) if type(operator) in _SWAPS:
            changed.ops = [_SWAPS[type(operator)]()]
            yield changed
        case ast.BinOp() | ast.AugAssign() if type(changed.op) in _SWAPS:
            changed.op = _SWAPS[type(changed.op)]()
            yield changed
        case ast.BoolOp(values=values):
            for index in range(len(values)):
                rest = values[:index] + values[index + 1 :]
                yield ast.BoolOp(changed.op, rest) if len(rest) > 1 else rest[0]
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield operand
        case ast.Call(func=ast.Name(id=name)) if name in _NAMES:
            changed.func = ast.Name(_NAMES[name], ast.Load())
            yield changed
        case ast.If():
            changed.test = ast.Constant(False)
            yield changed
        case ast.IfExp(body=body, orelse=otherwise):
            yield from (body, otherwise)


def mutants(source: str) -> Iterator[tuple[str, str]]:
    """A description of each change, and the module's source with it."""
    nodes = list(ast.walk(ast.parse(source)))
    in_messages = {
        part for node in nodes if isinstance(node, ast.JoinedStr) for part in ast.walk(node)
    }
    for index, node in enumerate(nodes):
        for replacement in () if node in in_messages else _replacements(node):
            tree = ast.parse(source)
            target = list(ast.walk(tree))[index]
            target.__class__, target.__dict__ = type(replacement), vars(replacement)
            before, after = (ast.unparse(each).splitlines()[0] for each in (node, replacement))
            yield f"{node.lineno}: {before}  ->  {after}", ast.unparse(tree)
