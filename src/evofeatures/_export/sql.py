"""A formula as one SELECT over the user's raw table.

An argument that an operator uses twice, or that is deeply nested, is computed once in an earlier
step of the query. That keeps the text, and the database's plan, linear in the formula's size.
"""

import csv
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evofeatures._export.dialects import Dialect, feature_sql, find_dialect, identifier, number
from evofeatures._model.formula import Formula, Input, Label, Output, Term
from evofeatures._tables.encoding import Encoding, quote_level
from evofeatures._trees.definitions import Rules, translate
from evofeatures._trees.expression import Expression, Var, from_postfix
from evofeatures._trees.primitives import LIMIT
from evofeatures._trees.ranges import Range, input_range, operator_range

# Before release 3.46, SQLite's parser overflows at about 30 nested calls.
_MOST_NESTING = 4
# Parsers recurse on a + b + c + ..., so a long sum is cut into parts.
_MOST_ADDENDS = 100
# PostgreSQL raises an error where others round a product to zero. `(x + c) - c` makes x zero if it
# is under c * 1e-16, and two values above that cannot underflow.
_FLUSH = 1e-130
_DEEPEST = 600.0  # A score further below the highest has a probability under 1e-260.


def to_sql(
    formula: Formula,
    encoding: Encoding,
    table: str = "data",
    dialect: str = "duckdb",
    keep: Sequence[str] = (),
    classes: Sequence[Label] = (),
) -> str:
    """The columns in `keep`, then `prediction`, or `f0`, `f1`... if the formula has no output.

    With `classes`, `prediction` is a label, and `probability_LABEL` follows for each.
    """
    query = _Query(formula, encoding, find_dialect(dialect))
    terms = [query.term(term) for term in formula.terms]
    if classes:
        results = query.decision([query.output(o, terms) for o in formula.outputs], classes)
    elif formula.outputs:
        (output,) = formula.outputs
        results = {"prediction": query.output(output, terms).text}
    else:
        results = {f"f{index}": term.text for index, term in enumerate(terms)}
    kept = [keep] if isinstance(keep, str) else list(keep)
    if not (results or kept):
        raise ValueError("This model has no constructed features to export.")
    return query.render(table, kept, results)


class _Value(NamedTuple):
    text: str
    range: Range
    step: int = 0  # The last step whose columns the text reads.
    nesting: int = 0


class _Query:
    """Step 0 reads and scales the inputs. Each later step adds columns to the one before."""

    def __init__(self, formula: Formula, encoding: Encoding, dialect: Dialect) -> None:
        self._formula, self._encoding, self._dialect = formula, encoding, dialect
        self._rules = _sql_rules(dialect)
        self._steps: list[list[str]] = [[]]
        self._inputs: dict[int, _Value] = {}
        self._n_shared = 0

    def term(self, term: Term) -> _Value:
        value = self._tree(from_postfix(term.program))
        text = self._clip(value.text, term.low, term.high)
        return value._replace(text=text, range=Range(term.low, term.high))

    def output(self, output: Output, terms: list[_Value]) -> _Value:
        total = _Value(self._rules["number"](output.intercept), Range(output.low, output.high))
        addends = [pair for pair in zip(output.weights, terms, strict=True) if pair[0]]
        for count, (weight, term) in enumerate(addends, 1):
            text = term.text
            if min(abs(x) for x in (weight, *term.range) if x) < _FLUSH:
                text = self._flush(text, max(1e-305 / abs(weight), _FLUSH))
            added = f"{total.text}\n    + {number(weight)} * {text}"
            total = total._replace(text=added, step=max(total.step, term.step))
            if count % _MOST_ADDENDS == 0:
                total = self._share(total)
        return total._replace(text=self._clip(total.text, output.low, output.high))

    def decision(self, outputs: list[_Value], classes: Sequence[Label]) -> dict[str, str]:
        """The class with the highest score, the first of any that tie, and the softmax."""
        number = self._rules["number"]
        scores = [self._share(output) for output in outputs]
        if len(scores) == 1:
            scores.insert(0, _Value(number(0.0), Range(0.0, 0.0)))
        top = self._combine(scores, self._dialect.greatest + "({})", ", ")
        # PostgreSQL raises an error where an exponential underflows.
        gaps = [self._rules["max"](f"{s.text} - {top.text}", number(-_DEEPEST)) for s in scores]
        odds = [self._share(top._replace(text=f"EXP({gap})")) for gap in gaps]
        total = self._combine(odds, "{}", " + ")
        cases = "".join(
            f"\n    WHEN {score.text} = {top.text} THEN {_literal(label)}"
            for score, label in zip(scores, classes, strict=True)
        )
        return {"prediction": f"CASE{cases}\n  END"} | {
            identifier(f"probability_{label}"): f"{own.text} / {total.text}"
            for own, label in zip(odds, classes, strict=True)
        }

    def render(self, table: str, keep: list[str], results: dict[str, str]) -> str:
        self._check_names()
        width = len(keep) + sum(map(len, self._steps))
        if width > self._dialect.max_columns:
            raise ValueError(
                f"This formula needs {width:,} columns in a query, and the database allows "
                f"{self._dialect.max_columns:,}. Pick a smaller formula or another dialect."
            )
        carried = [f"t.{identifier(name)} AS k{index}" for index, name in enumerate(keep)]
        prefix = "stage" if "step" in table.lower() else "step"
        source, steps = f"{_table_name(table)} AS t", []
        for index, columns in enumerate(self._steps):
            listed = ["*", *columns] if index else [*carried, *columns] or ["1 AS one"]
            select = ",\n    ".join(listed)
            body = f"SELECT\n    {select}\n  FROM {source}{self._dialect.fence}"
            steps.append(f"{prefix}{index} AS (\n  {body}\n)")
            source = f"{prefix}{index}"
        final = [f"k{index} AS {identifier(name)}" for index, name in enumerate(keep)]
        final += [f"{text} AS {name}" for name, text in results.items()]
        return (
            "WITH " + ", ".join(steps) + "\nSELECT\n  " + ",\n  ".join(final) + f"\nFROM {source}"
        )

    def _tree(self, node: Expression) -> _Value:
        if isinstance(node, Var):
            if node.index not in self._inputs:
                self._inputs[node.index] = self._input(self._formula.inputs[node.index])
            return self._inputs[node.index]
        if not isinstance(node, tuple):
            tiny = self._dialect.raises_on_underflow and abs(node) < _FLUSH
            return _Value(self._rules["number"](0.0 if tiny else node), Range(node, node))
        name, *children = node
        pattern = translate(name, ["\0", "\1", "\2"], self._rules)
        arguments = [self._tree(child) for child in children]
        for index, argument in enumerate(arguments):
            if argument.nesting >= (1 if pattern.count(chr(index)) > 1 else _MOST_NESTING):
                arguments[index] = self._share(argument)
        text = translate(name, [argument.text for argument in arguments], self._rules)
        reach = operator_range(name, [argument.range for argument in arguments])
        return _Value(
            self._clip(text, -LIMIT, LIMIT) if reach.passes_limit else text,
            reach.clamped(),
            max(argument.step for argument in arguments),
            max(argument.nesting for argument in arguments) + 1,
        )

    def _input(self, source: Input) -> _Value:
        raw = feature_sql(self._encoding.features[source.feature], self._encoding, self._dialect)
        text = self._clip(raw, source.low, source.high)
        if source.center:
            text = f"({text} - {number(source.center)})"
        if abs(source.center) <= source.scale * _FLUSH:
            text = self._flush(text, source.scale * _FLUSH)
        if source.scale != 1:
            text = f"{text} / {number(source.scale)}"
        reach, name = input_range(source), f"x{len(self._inputs)}"
        text = self._clip(text, -LIMIT, LIMIT) if reach.passes_limit else text
        self._steps[0].append(f"{text} AS {name}")
        return _Value(name, reach.clamped())

    def _share(self, value: _Value) -> _Value:
        """Compute `value` once, as a column of the first step that can."""
        name, step = f"v{self._n_shared}", value.step + 1
        self._n_shared += 1
        if step == len(self._steps):
            self._steps.append([])
        self._steps[step].append(f"{value.text} AS {name}")
        return _Value(name, value.range, step)

    def _combine(self, values: list[_Value], template: str, separator: str) -> _Value:
        """A column that reduces any number of values, by so many at a time."""
        while len(values) > 1:
            group, values = values[:_MOST_ADDENDS], values[_MOST_ADDENDS:]
            text = template.format(separator.join(value.text for value in group))
            last = max(group, key=lambda value: value.step)
            values.append(self._share(last._replace(text=text)))
        return values[0]

    def _clip(self, text: str, low: float, high: float) -> str:
        return self._rules["min"](self._rules["max"](text, number(low)), number(high))

    def _flush(self, text: str, size: float) -> str:
        if not (self._dialect.raises_on_underflow and size):
            return text
        return f"({text} + {number(size)} - {number(size)})"

    def _check_names(self) -> None:
        encoding = self._encoding
        counts = Counter(name.lower() for name in encoding.names)
        for index in self._inputs if self._dialect.ignores_name_case else ():
            name = encoding.names[encoding.sources[self._formula.inputs[index].feature]]
            if counts[name.lower()] > 1 and name.isascii():
                raise ValueError(
                    f"This database cannot tell the column {name!r} from another that differs "
                    "only in letter case. Rename one and fit again."
                )


def _sql_rules(dialect: Dialect) -> Rules:
    flush = f" + {_FLUSH} - {_FLUSH}" if dialect.raises_on_underflow else ""
    templates = {
        "+": "({} + {})",
        "-": "({} - {})",
        "*": f"({{}} * {{}}{flush})",
        "/": f"({{}} / {{}}{flush})",
        "neg": "(-{})",
        "square": f"(POWER({{}}, 2){flush})" if flush else "POWER({}, 2)",
        "if_less": "CASE WHEN {} < {} THEN {} ELSE {} END",
        "max": dialect.greatest + "({}, {})",
        "min": dialect.least + "({}, {})",
        "log": "LN({})",
        **{name: name.upper() + "({})" for name in ("sin", "cos", "abs", "sqrt")},
        **{name: name.upper() + "({})" for name in ("tanh", "asin", "atan")},
        "exp": f"(EXP(GREATEST({{}}, -700)){flush})" if flush else "EXP({})",
        "**": "POWER({}, {})",
    }
    # PostgreSQL would do arithmetic between two bare literals in decimals.
    literal = "{}::FLOAT8" if dialect.raises_on_underflow else "{}"
    rules = {name: template.format for name, template in templates.items()}
    return {**rules, "number": lambda value: literal.format(number(value))}


def _literal(label: Label) -> str:
    if isinstance(label, str) and "\0" in label:
        raise ValueError(f"SQL has no way to write the class {label!r}.")
    if isinstance(label, bool | int):
        return str(label).upper()
    return quote_level(label) if isinstance(label, str) else number(label)


def _table_name(table: str) -> str:
    """A dot separates schema and table, unless it is inside double quotes."""
    if "\n" in table or "\r" in table or not table:
        return identifier(table)
    return ".".join(map(identifier, next(csv.reader([table], delimiter="."))))
