"""Expressions for derived columns and filters.

They are parsed into a tree of known operations, and never run as code.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Array
from ..errors import OptionError
from .labels import label_code

MAX_LENGTH, MAX_DEPTH = 4000, 150
#: ("column", name), ("number", value), ("text", label), or an operation's name followed by its operands.
Tree: TypeAlias = tuple[Any, ...]


def _compared(comparison: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: np.where(np.isnan(left) | np.isnan(right), np.nan, comparison(left, right))


def _negated(value: Any) -> Any:
    return np.where(np.isnan(value), np.nan, value == 0)


def _both(left: Any, right: Any) -> Any:
    """As in SQL: false if either is, else missing if either is."""
    return np.where((left == 0) | (right == 0), 0.0, np.where(np.isnan(left + right), np.nan, 1.0))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log, "log10": np.log10, "log1p": np.log1p, "asinh": np.arcsinh, "sqrt": np.sqrt, "abs": np.abs,
    "sin": np.sin, "cos": np.cos, "missing": lambda value: np.isnan(value) * 1.0,
}  # fmt: skip
_UNARY: dict[str, Callable[..., Any]] = FUNCTIONS | {"negative": np.negative, "not": _negated}
_BINARY: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide, "%": np.mod,
    "**": lambda base, power: np.power(base, power) + 0 * (base + power),
    "==": _compared(np.equal), "!=": _compared(np.not_equal), "<": _compared(np.less),
    "<=": _compared(np.less_equal), ">": _compared(np.greater), ">=": _compared(np.greater_equal),
    "and": _both, "or": lambda left, right: _negated(_both(_negated(left), _negated(right))),
}  # fmt: skip
_SYNTAX: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.And: "and", ast.Or: "or", ast.USub: "negative", ast.Not: "not",
}  # fmt: skip
_HINTS: dict[type, str] = {
    ast.BitXor: "Write ** for a power.",
    ast.BitAnd: "Write and in place of &.",
    ast.BitOr: "Write or in place of |.",
}
# The operations in which a column may hold labels.
_OF_LABELS = ("==", "!=", "in", "missing")
_LEAVES = {"column": str, "text": str, "number": float}


class Expression(NamedTuple):
    #: As the user wrote it.
    text: str
    tree: Tree

    def columns(self) -> list[str]:
        return list(dict.fromkeys(node[1] for node in _nodes(self.tree) if node[0] == "column"))

    def numeric_columns(self) -> set[str]:
        """Return the columns that must hold numbers."""
        operations = (node for node in _nodes(("+", self.tree)) if node[0] not in (*_LEAVES, *_OF_LABELS))
        return {operand[1] for node in operations for operand in node[1:] if operand[0] == "column"}

    def text_columns(self) -> set[str]:
        """Return the columns that are compared with text."""
        comparisons = (node[1:] for node in _nodes(self.tree) if node[0] in _OF_LABELS)
        worded = (operands for operands in comparisons if any(own[0] == "text" for own in operands))
        return {own[1] for operands in worded for own in operands if own[0] == "column"}

    def renamed(self, names: Mapping[str, str]) -> "Expression":
        def rename(node: Tree) -> Tree:
            if node[0] in _LEAVES:
                return ("column", names[node[1]]) if node[0] == "column" else node
            return (node[0], *map(rename, node[1:]))

        return Expression(self.text, rename(self.tree))

    def evaluate(self, columns: Mapping[str, Array], n_rows: int) -> Array:
        """Return a value for each row: 1 or 0 for true or false, and NaN for what cannot be computed."""
        with np.errstate(all="ignore"):
            return np.broadcast_to(_value(self.tree, columns), n_rows)

    def refusal(self, cause: str) -> OptionError:
        return OptionError(f"In the expression {self.text[:200]!r}, {cause}")


def _nodes(tree: Tree) -> Iterator[Tree]:
    waiting = [tree]
    while waiting:
        yield (node := waiting.pop())
        waiting += () if node[0] in _LEAVES else node[:0:-1]


def _value(node: Tree, columns: Mapping[str, Array]) -> Any:
    kind = node[0]
    if kind in _LEAVES:
        return (
            columns[node[1]]
            if kind == "column"
            else np.float64(label_code(node[1]) if kind == "text" else node[1])
        )
    operands = [_value(operand, columns) for operand in node[1:]]
    if kind == "in":
        return np.where(np.isnan(operands[0]), np.nan, np.isin(operands[0], operands[1:]))
    result = (_UNARY if len(operands) == 1 else _BINARY)[kind](*operands)
    return np.where(np.isinf(result), np.nan, result)


def checked(tree: Any, depth: int = 0) -> Tree:
    """Return nested lists as a tree, or raise ValueError."""
    if depth > MAX_DEPTH:
        raise ValueError(f"operations are nested more than {MAX_DEPTH} deep.")
    kind, *operands = tree
    if kind in _LEAVES and [type(own) for own in operands] == [_LEAVES[kind]]:
        return (kind, *operands)
    if not (kind in {1: _UNARY, 2: _BINARY}.get(len(operands), ()) or (kind == "in" and len(operands) > 1)):
        raise ValueError(f"{kind!r} is no operation on {len(operands)} values.")
    children = [checked(operand, depth + 1) for operand in operands]
    if kind == "in" and any(child[0] not in ("number", "text") for child in children[1:]):
        raise ValueError("`in` needs a list of numbers or of quoted text.")
    if kind not in _OF_LABELS and any(child[0] == "text" for child in children):
        raise ValueError("text can only be compared, with ==, != or in.")
    return (kind, *children)


def parse(text: str) -> Expression:
    expression, quoted = Expression(text, ()), dict[str, str]()
    if len(text) > MAX_LENGTH:
        raise expression.refusal(f"there are more than {MAX_LENGTH:,} characters.")

    def placeholder(match: re.Match[str]) -> str:
        """Python's parser knows no backticks, and would normalise letters such as µ."""
        if match["text"] or (match["bare"] and match["bare"].isascii()):
            return match[0]
        quoted[name := f"_column_{len(quoted)}_"] = match["ticked"] or match["bare"]
        return name

    source = re.sub(r"""(?P<text>"[^"]*"|'[^']*')|`(?P<ticked>[^`]+)`|(?P<bare>\w+)""", placeholder, text)
    try:
        tree = checked(_converted(ast.parse(" ".join(source.splitlines()).strip(), mode="eval").body, quoted))
    except SyntaxError as error:
        hint = (
            "Compare with ==."
            if re.search(r"(?<![=!<>])=(?!=)", source)
            else "Put an awkward name in backticks."
        )
        raise expression.refusal(f"the syntax is wrong: {error.msg}. {hint}") from None
    except (RecursionError, MemoryError):
        raise expression.refusal(f"operations are nested more than {MAX_DEPTH} deep.") from None
    except (ValueError, OverflowError) as error:
        raise expression.refusal(str(error)) from None
    if tree[0] == "text":
        raise expression.refusal(
            "there is only quoted text. Put a column's name in backticks, not in quotes."
        )
    return Expression(text, tree)


def _converted(node: ast.AST, quoted: dict[str, str]) -> Tree:
    def convert(child: ast.AST) -> Tree:
        return _converted(child, quoted)

    def compared(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Tree:
        if isinstance(operator, ast.In | ast.NotIn):
            members = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            found = ("in", convert(left), *map(convert, members))
            return found if isinstance(operator, ast.In) else ("not", found)
        return (_operation(operator), convert(left), convert(right))

    match node:
        case ast.Name(id=name):
            return ("column", quoted.get(name, name))
        case ast.Constant(value=str(label)):
            return ("text", label)
        case ast.Constant(value=int(whole)) if whole > 2**53:
            return ("text", str(whole))  # An ID, which a float would confuse with its neighbours.
        case ast.Constant(value=int(number) | float(number)) if np.isfinite(number):
            return ("number", float(number))
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return ("number", -float(number))
        case ast.UnaryOp(op=operator, operand=operand):
            return (
                convert(operand)
                if isinstance(operator, ast.UAdd)
                else (_operation(operator), convert(operand))
            )
        case ast.BinOp(left=left, op=arithmetic, right=right):
            return (_operation(arithmetic), convert(left), convert(right))
        case ast.BoolOp(op=logical, values=values):
            return reduce(lambda first, second: (_operation(logical), first, second), map(convert, values))
        case ast.Compare(left=left, ops=operators, comparators=rights):
            return reduce(
                lambda first, second: ("and", first, second),
                map(compared, [left, *rights], operators, rights),
            )
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in FUNCTIONS:
            return (name, convert(argument))
        case ast.Call():
            raise ValueError(
                f"the functions are {', '.join(FUNCTIONS)}, each of one value. Put a name with brackets in backticks."
            )
    raise ValueError(f"{ast.unparse(node)[:60]!r} is not allowed. Put an awkward name in backticks.")


def _operation(operator: ast.AST) -> str:
    if type(operator) not in _SYNTAX:
        hint = f" {_HINTS[type(operator)]}" if type(operator) in _HINTS else ""
        raise ValueError(f"one of the operators is not allowed.{hint}")
    return _SYNTAX[type(operator)]


def sources_of(names: Collection[str], derived: Mapping[str, Expression]) -> list[str]:
    """Return `names` and all that they are derived from. An expression uses only columns made before it."""
    needed = dict.fromkeys(names)
    for name in reversed(list(derived)):
        if name in needed:
            needed |= dict.fromkeys(derived[name].columns())
    return list(needed)


def with_derived(
    columns: dict[str, Array], derived: Mapping[str, Expression], n_rows: int
) -> dict[str, Array]:
    """Add to `columns` each derived one that they do not hold yet, and that can be made from them."""
    for name, expression in derived.items():
        if name not in columns and columns.keys() >= set(expression.columns()):
            columns[name] = expression.evaluate(columns, n_rows)
    return columns
