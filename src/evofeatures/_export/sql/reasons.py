"""The columns `reason_1`, `reason_1_effect` and so on, as `Reasons.table` gives them."""

from collections.abc import Sequence

from evofeatures._export.sql.arithmetic import UNBOUNDED, Arithmetic, Value, constant
from evofeatures._export.sql.dialects import Dialect, case, literal
from evofeatures._export.sql.steps import REASONS
from evofeatures._model.reasons import Reasons

_MOST_COLUMNS = 99  # SQLite's functions take about as many arguments.


def reason_columns(
    reasons: Reasons, terms: Sequence[Value], math: Arithmetic, dialect: Dialect
) -> list[str]:
    """`terms` has the query's column for each term, which with one output includes its weight."""
    if len(reasons.columns) > _MOST_COLUMNS:
        raise ValueError(
            f"A query gives reasons among at most {_MOST_COLUMNS} columns, and this formula has "
            f"{len(reasons.columns):,}. Pick a smaller formula."
        )
    deviations, side = _deviations(reasons, terms, math), "1"
    step = max((deviation.step for deviation in deviations), default=constant(0.0).step)

    def add(text: str, *words: object) -> str:
        """A new column, which may read all earlier ones."""
        nonlocal step
        value = math.named(Value(text, UNBOUNDED, step), REASONS, *words)
        step = value.step
        return value.text

    results, classes = [], reasons.classes
    if len(classes) <= 2:
        total = " + ".join(deviation.text for deviation in deviations) or "0"
        leaning = f"CASE WHEN {total} < 0 THEN -1 ELSE 1 END"
        side = add(leaning if reasons.outcome is None else str(2 * reasons.outcome - 1), "side")
    if len(classes) == 2:
        results.append(
            f"{case([(f'{side} > 0', literal(classes[1]))], literal(classes[0]))} AS towards"
        )
    elif classes:
        results.append(f"{literal(classes[reasons.outcome or 0])} AS towards")
    taken: list[str] = []
    for rank in range(1, reasons.count + 1):
        name, effect = "NULL", "NULL"
        if rank <= len(deviations):
            pushes = [
                case([(f"{j} IN ({', '.join(taken)})", "0")], f"{side} * {deviation.text}")
                if taken
                else f"{side} * {deviation.text}"
                for j, deviation in enumerate(deviations, 1)
            ]
            best = add(f"NULLIF({dialect.greatest}(0, {', '.join(pushes)}), 0)", "push", rank)
            places = ((f"{push} = {best}", str(j)) for j, push in enumerate(pushes, 1))
            taken.append(add(case(places, "0"), "place", rank))
            names = ((str(j), literal(text)) for j, text in enumerate(reasons.columns, 1))
            name, effect = case(names, subject=taken[-1]), best if classes else f"{side} * {best}"
        results += [f"{name} AS reason_{rank}", f"{effect} AS reason_{rank}_effect"]
    return results


def _deviations(reasons: Reasons, terms: Sequence[Value], math: Arithmetic) -> list[Value]:
    """What each of the table's columns adds to the score, less what it adds on average."""
    outputs, means = reasons.formula.outputs, reasons.means
    if len(outputs) == 1:
        means = means * outputs[0].weights
    elif reasons.outcome is None:
        raise ValueError("With over two classes, a query's reasons need towards: name the class.")
    deviations = []
    for name, places in reasons.columns.items():
        parts = [math.add(terms[j], constant(float(means[j])), "-") for j in places]
        if len(outputs) > 1:
            slopes = reasons.slopes()[reasons.outcome, places].tolist()
            parts = [
                math.multiply(constant(x), part) for x, part in zip(slopes, parts, strict=True)
            ]
        total = parts[0]
        for part in parts[1:]:
            total = math.add(total, part)
        deviations.append(math.named(total, REASONS, "gap", name))
    return deviations
