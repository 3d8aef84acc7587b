"""Lays a formula out as a query that a colleague can review: a named column for each term."""

import re
from collections import Counter
from collections.abc import Sequence

from evofeatures._export.sql.arithmetic import FLUSH, UNBOUNDED, Arithmetic, Value, constant
from evofeatures._export.sql.cells import Cells
from evofeatures._export.sql.dialects import (
    Dialect,
    case,
    find_dialect,
    identifier,
    is_among,
    literal,
)
from evofeatures._export.sql.lookups import lookup_sql
from evofeatures._export.sql.reasons import reason_columns
from evofeatures._export.sql.steps import CELLS, INPUTS, SCORES, TERMS, Step, Steps
from evofeatures._model import levels
from evofeatures._model.describe import term_features
from evofeatures._model.formula import (
    Axis,
    Effect,
    Formula,
    Input,
    Label,
    Level,
    Output,
    Term,
    scored_classes,
)
from evofeatures._model.reasons import Reasons
from evofeatures._model.wide import batch_codes, with_whole_powers_multiplied
from evofeatures._tables.encoding import Encoding, Notation
from evofeatures._trees.expression import Expression, Var, from_postfix
from evofeatures._trees.printing import ATOM, SUM
from evofeatures._trees.ranges import Range

# Parsers recurse on a + b + c + ..., so a long sum is cut into parts.
_MOST_ADDENDS = 100
# PostgreSQL raises an error where an exponential underflows. This one is 1e-260.
_LOWEST_POWER = -600.0
_ROUNDING = 1e-13


def to_sql(
    formula: Formula,
    encoding: Encoding,
    table: str = "data",
    dialect: str = "duckdb",
    keep: Sequence[str] = (),
    classes: Sequence[Label] = (),
    reasons: Reasons | None = None,
) -> str:
    """The columns in `keep`, then `prediction`, or `f0`, `f1`... if the formula has no output.

    With `classes`, `prediction` is a label, and `probability_LABEL` follows for each. Any
    `reasons` come last.
    """
    database = find_dialect(dialect)
    steps = Steps(database)
    results = [
        f"{steps.add(Step(CELLS), f't.{identifier(name)}', 'keep', name)} AS {identifier(name)}"
        for name in ([keep] if isinstance(keep, str) else keep)
    ]
    query = _Query(with_whole_powers_multiplied(formula), encoding, database, steps)
    if classes:
        results += query.decision(classes)
    elif formula.outputs:
        results.append(f"{query.prediction()} AS prediction")
    else:
        results += [f"{term.text} AS f{index}" for index, term in enumerate(query.terms())]
    if reasons:
        results += reason_columns(reasons, query.terms(), Arithmetic(database, steps), database)
    if not results:
        raise ValueError("This model has no constructed features to export.")
    return _loading_advice(encoding.notation, table, database) + steps.render(table, results)


def _loading_advice(notation: Notation, table: str, dialect: Dialect) -> str:
    """A comment, for a model that was fitted on a text file or on text that a loader guesses at."""
    if not (notation.separator or notation.date_layouts or notation.decimal == ","):
        return ""
    name = table if re.fullmatch(r"[\w.]+", table) else "NAME"  # Other text could end the comment.
    separator = literal(sep if len(sep := notation.separator or ",") == 1 else ",")
    statement = dialect.loader.format(table=name, separator=separator)
    return (
        "/* Load a file with every column as text. A loader that guesses types may read 03/02/21\n"
        f"   or 12.500 otherwise than the model does:\n   {statement}\n*/\n"
    )


class _Query:
    """Builds the SQL for a formula's inputs, terms, scores and predictions."""

    def __init__(
        self, formula: Formula, encoding: Encoding, dialect: Dialect, steps: Steps
    ) -> None:
        self._formula, self._encoding, self._dialect = formula, encoding, dialect
        self._cells = Cells(encoding, levels.needed_labels([formula], encoding), dialect, steps)
        self._math = Arithmetic(dialect, steps, formula.is_wide)
        self._inputs: dict[Input, Value] = {}
        self._levels: dict[int, Value] = {}
        self._terms: list[Value] = []

    def terms(self) -> list[Value]:
        """A column for each term. With one output it includes the weight, as `explain` gives it."""
        formula, result = self._formula, self._terms
        if result:
            return result
        weights = formula.outputs[0].weights if len(formula.outputs) == 1 else None
        for index, term in enumerate(formula.terms):
            value = self._term(term, weights[index] if weights else 1.0)
            columns = dict.fromkeys(self._encoding.sources[term_features(formula, term)].tolist())
            names = (self._encoding.names[column] for column in columns)
            result.append(self._math.named(value, TERMS, "term", index + 1, *names))
        return result

    def prediction(self) -> str:
        """SQL for the score through the link, times any exposure. A bad row raises an error."""
        (score,), exposure = self._scores(["score"]), self._formula.exposure
        if self._formula.link == "log":
            score = self._exponential(score)
        if (batch := self._formula.batch) is not None:
            column = self._encoding.features[batch].column
            is_known = self._has_level([Level(batch, code) for code in batch_codes(self._formula)])
            problem = "names a batch that the law has no constants for"
            error = self._cells.error(column, problem, self._cells.column(column))
            checked = Value(case([(is_known, "1")], error), UNBOUNDED)
            return f"{self._math.named(checked, INPUTS, 'known batch').text} * {score.text}"
        if exposure is None:
            return score.text
        column = self._encoding.features[exposure].column
        cell = self._cells.column(column)
        error = self._cells.error(column, "is the exposure, and must be above 0", cell)
        checked = Value(case([(f"{cell} > 0", cell)], error), UNBOUNDED)
        return f"{self._math.named(checked, INPUTS, 'exposure').text} * {score.text}"

    def decision(self, classes: Sequence[Label]) -> list[str]:
        """The class with the highest score, the first of any that tie, and the softmax."""
        math, names = self._math, [f"probability_{label}" for label in classes]
        self._check_distinct(names)
        scores = self._scores([f"score {label}" for label in scored_classes(classes)])
        if len(classes) == 2:
            first, second = map(literal, classes)
            winner = f"CASE WHEN {scores[0].text} > 0 THEN {second} ELSE {first} END"
            clipped = math.clip(scores[0], _LOWEST_POWER, -_LOWEST_POWER).text
            shares = [f"1 / (1 + EXP({sign}{clipped}))" for sign in ("", "-")]
        else:
            top = self._combine(scores, self._dialect.greatest + "({})", ", ", "top score")
            gaps = (top._replace(text=f"{score.text} - {top.text}") for score in scores)
            odds = [
                math.named(self._exponential(gap), SCORES, "odds", label)
                for gap, label in zip(gaps, classes, strict=True)
            ]
            total = self._combine(odds, "{}", " + ", "total odds")
            pairs = zip(scores, classes, strict=True)
            winner = case((f"{own.text} = {top.text}", literal(label)) for own, label in pairs)
            shares = [f"{own.text} / {total.text}" for own in odds]
        return [
            f"{winner} AS prediction",
            *(f"{share} AS {identifier(name)}" for share, name in zip(shares, names, strict=True)),
        ]

    def _scores(self, names: list[str]) -> list[Value]:
        terms, outputs = self.terms(), self._formula.outputs
        return [self._score(own, terms, name) for own, name in zip(outputs, names, strict=True)]

    def _score(self, output: Output, terms: list[Value], name: str) -> Value:
        """One output's column: the intercept plus the weighted terms, within its range guard."""
        math, is_weighted = self._math, len(self._formula.outputs) == 1
        total = constant(output.intercept)
        addends = [pair for pair in zip(output.weights, terms, strict=True) if pair[0]]
        if not (addends and addends[0][1].is_float):
            total = math.as_float(total)
        for count, (weight, term) in enumerate(addends, 1):
            addend = term if is_weighted else self._weighted(abs(weight), term)
            sign = "+" if is_weighted or weight > 0 else "-"
            text = f"{total.text}\n  {sign} {addend.text}"
            total = math.add(total, addend, sign)._replace(text=text)
            if count % _MOST_ADDENDS == 0:
                total = math.named(total, SCORES, "partial", name)
        clipped = math.clip(total, output.low, output.high)
        if clipped.text != total.text:
            clipped = math.clip(
                math.named(total, SCORES, "unguarded", name), output.low, output.high
            )
        return math.named(clipped, SCORES, name)

    def _exponential(self, power: Value) -> Value:
        clipped = self._math.clip(power, _LOWEST_POWER, UNBOUNDED.high)
        return clipped._replace(text=f"EXP({clipped.text})", range=UNBOUNDED, binding=ATOM)

    def _combine(self, values: list[Value], template: str, separator: str, name: str) -> Value:
        """Reduce any number of values to one column, `_MOST_ADDENDS` at a time."""
        while len(values) > 1:
            group, values = values[:_MOST_ADDENDS], values[_MOST_ADDENDS:]
            text = template.format(separator.join(value.text for value in group))
            whole = Value(text, UNBOUNDED, max(value.step for value in group), binding=SUM)
            values.append(self._math.named(whole, SCORES, name))
        return values[0]

    def _term(self, term: Term, weight: float) -> Value:
        if term.lookup:
            numbers = [self._number(axis) if axis.program else None for axis in term.lookup.axes]
            value = lookup_sql(term.lookup, numbers, self._math, self._has_level)
            value = self._math.clip(value, *term.lookup.bounds) if term.lookup.bounds else value
        else:
            value = self._product(term)
            for table in term.offsets:
                offset = self._by_level(levels.groups(table), constant(table.otherwise))
                value = self._math.add(value, offset, "-" if table.operator == "sub" else "+")
            value = self._by_level(term.exceptions, value)
        value = self._weighted(weight, value)
        return value if self._formula.outputs else self._math.as_float(value)

    def _number(self, axis: Axis) -> Value:
        value = self._math.as_float(self._tree(from_postfix(axis.program)))
        return self._math.part(value) if value.nesting else value

    def _product(self, term: Term) -> Value:
        """The term's guarded program, times its table."""
        is_clipped_later = max(-term.low, term.high) <= self._math.limit
        curve = self._tree(from_postfix(term.program), is_clipped_later)
        # A guard at the very end of the term's own range differs from it only by rounding.
        low, high = curve.range
        is_needless = (
            low >= term.low - _ROUNDING * abs(term.low),
            high <= term.high + _ROUNDING * abs(term.high),
        )
        value = self._math.clip(
            curve, low if is_needless[0] else term.low, high if is_needless[1] else term.high
        )
        if not term.table:
            return value
        effects = self._by_level(levels.groups(term.table), constant(term.table.otherwise))
        return self._math.multiply(value, effects) if term.has_curve else effects

    def _weighted(self, weight: float, value: Value) -> Value:
        return value if weight == 1 else self._math.multiply(constant(weight), value)

    def _by_level(self, effects: Sequence[Effect | levels.Group], otherwise: Value) -> Value:
        branches = [(self._has_level(own.levels), constant(own.value)) for own in effects]
        return self._math.cases(branches, otherwise)

    def _has_level(self, group: Sequence[Level]) -> str:
        cells, values = levels.cells_and_values(group, self._encoding)
        tests = [self._cells.is_among(column, labels) for column, labels in cells.items()]
        for feature, own in values.items():
            if feature not in self._levels:
                self._levels[feature] = self._named_input(self._feature(feature), feature)
            tests.append(is_among(self._levels[feature].text, own))
        return " OR ".join(tests)

    def _tree(self, node: Expression, is_clipped_later: bool = False) -> Value:
        if isinstance(node, Var):
            source = self._formula.inputs[node.index]
            if source not in self._inputs:
                self._inputs[source] = self._named_input(self._input(source), source.feature)
            return self._inputs[source]
        if not isinstance(node, tuple):
            return constant(node)
        return self._math.apply(
            node[0], [self._tree(child) for child in node[1:]], is_clipped_later
        )

    def _input(self, source: Input) -> Value:
        """SQL for one input: its feature or flag, clipped, centred and scaled."""
        math = self._math
        if source.level is None:
            value = self._feature(source.feature)
        else:
            value = _flag(self._has_level([Level(source.feature, source.level)]))
            value = value._replace(
                step=Step(INPUTS) if source.feature in self._levels else value.step
            )
        value = math.clip(value, source.low, source.high)
        if source.center:
            value = math.add(value, constant(source.center), "-")
        value = math.flushed(value, source.scale * FLUSH)
        if source.scale != 1:
            value = math.divide(value, constant(source.scale))
        return math.as_float(math.clip(value, -math.limit, math.limit))

    def _feature(self, index: int) -> Value:
        if not self._is_flag(index):
            return Value(self._cells.feature(index), UNBOUNDED)
        feature = self._encoding.features[index]
        label = None if feature.kind == "missing" else feature.value
        return _flag(self._cells.is_among(feature.column, [label]))

    def _named_input(self, value: Value, feature: int) -> Value:
        prefix = "is" if self._is_flag(feature) else "x"
        return self._math.named(value, INPUTS, prefix, self._encoding.label(feature))

    def _is_flag(self, feature: int) -> bool:
        return self._encoding.features[feature].kind in levels.INDICATORS

    def _check_distinct(self, names: list[str]) -> None:
        limit = self._dialect.max_name_bytes
        (_, count), *_ = Counter(name.encode()[:limit] for name in names).most_common(1)
        if count > 1:
            raise ValueError(
                f"This database cuts names at {limit} bytes, so two classes' probabilities would "
                "have one name. Shorten the labels and fit again."
            )


def _flag(test: str) -> Value:
    text = f"CASE WHEN {test} THEN 1.0 ELSE 0.0 END"
    return Value(text, Range(0.0, 1.0), least=1.0, is_float=False)
