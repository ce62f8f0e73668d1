from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slicespan import OptionError
from slicespan.model.expressions import parse
from slicespan.model.labels import label_code

A, B = np.array([1.0, 4, 0, np.nan]), np.array([2.0, -1, 0, 3])
KIND = np.array([*map(label_code, ["star", "galaxy", "qso"]), np.nan])
COLUMNS = {"a": A, "b": B, "kind": KIND, "CO(GT)": B, "µ": A}
NAN = np.nan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - 2 * b ** 2", [-7, 2, 0, NAN]),
        ("-a % 3 + b // 2", [3, 1, 0, NAN]),
        ("`CO(GT)` + µ", [3, 3, 0, NAN]),
        ("log(a)", [0, np.log(4), NAN, NAN]),
        ("1 / (1 / b)", [2, -1, NAN, 3]),
        ("sqrt(b) * abs(b)", [2 * 2**0.5, NAN, 0, 3 * 3**0.5]),
        ("a ** 0", [1, 1, 1, NAN]),
        ("0 < a <= 1", [1, 0, 0, NAN]),
        ("a > 0 and b < 0", [0, 1, 0, 0]),
        ("a > 0 or b > 0", [1, 1, 0, 1]),
        ("not a != 4", [0, 1, 0, NAN]),
        ("missing(a) or missing(kind)", [0, 0, 0, 1]),
        ("kind == 'star'", [1, 0, 0, NAN]),
        ("kind not in ('qso', \"star\")", [0, 1, 0, NAN]),
        ("b in [-1, 3]", [0, 1, 0, 1]),
    ],
)
def test_values_follow_arithmetic_and_three_valued_logic(text, expected):
    np.testing.assert_allclose(parse(text).evaluate(COLUMNS, 4), expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("open('made', 'w')", "the functions are"),
        ("a.real", "not allowed"),
        ("[k for k in a]", "not allowed"),
        ("lambda: 1", "not allowed"),
        ("a = 1", "Compare with =="),
        ("a ^ 2", r"\*\* for a power"),
        ("a & b", "Write and"),
        ("kind < 'a'", "text can only be compared"),
        ("a in b", "needs a list"),
        ("'a'", "only quoted text"),
        ("", "syntax"),
        ("-" * 3000 + "a", "nested more than"),
        ("a" + " + a" * 900, "nested more than"),
        ("a" * 5000, "more than 4,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_expression_is_refused_with_its_cause(text, cause, tmp_path):
    with pytest.raises(OptionError, match=cause):
        parse(text)
    assert not list(tmp_path.iterdir())


PIECES = [
    "a",
    "b",
    "kind",
    "`",
    "(",
    ")",
    "[",
    "]",
    ",",
    "'",
    "'star'",
    " in ",
    " not ",
    " and ",
    "log",
    "missing",
]
PIECES += [
    *"+-*/%<>=!.\\\n\0 ",
    "**",
    "==",
    "9" * 400,
    "1e999",
    "0",
    "2.5",
    "1j",
    "True",
    "None",
    "é",
    "f'{a}'",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_refused_or_evaluates(text):
    try:
        expression = parse(text)
    except OptionError as error:
        assert str(error).startswith("In the expression")
    else:
        assert not np.isinf(expression.evaluate(dict.fromkeys(expression.columns(), A), 4)).any()


def _trees(parts):
    return st.one_of(
        st.tuples(parts, st.sampled_from("+-*"), parts).map(lambda own: "({} {} {})".format(*own)),
        st.tuples(st.sampled_from(["abs", "sin", "cos", "-"]), parts).map(lambda own: "{}({})".format(*own)),
    )


@given(st.recursive(st.sampled_from(["u", "g", "2", "0.5"]), _trees, max_leaves=12))
def test_arithmetic_equals_pandas(text):
    table = pd.DataFrame({"u": [0.3, -1.5, 2.0], "g": [1.0, 0.25, -3.0]})
    found = parse(text).evaluate({name: table[name].to_numpy() for name in table}, 3)
    np.testing.assert_allclose(found, table.eval(f"{text} + 0 * u", engine="python"), atol=1e-12)


@given(st.text(max_size=30))
def test_any_unicode_is_refused_or_parsed(text):
    with suppress(OptionError):
        assert parse(text).text == text
