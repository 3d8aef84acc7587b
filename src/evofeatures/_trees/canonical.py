"""One way to write a feature whose slope and offset do not matter.

Like terms and like factors are collected and sorted, and constants and common factors move
outwards. So `0.2*a/(0.5*c/b) + 1` and `b/c*a` both become `a*b/c`, and `a/c - b/c` becomes
`(a - b)/c`. Cancelling a factor ignores its zeros.
"""

import functools
from collections.abc import Callable

from evofeatures._trees.expression import Expression, Var, substitute

Product = tuple[tuple[Expression, int], ...]  # Factors with their powers. The empty product is 1.
Sum = dict[Product, float]  # Each product's coefficient, which is never 0.


def canonical(expression: Expression, name_of: Callable[[Var], str]) -> Expression:
    """An affine function of the expression, with its variables in the order of their names."""
    algebra = _Algebra(name_of)
    terms = {product: c for product, c in algebra.read(expression).items() if product}
    return algebra.write({algebra.factored(terms)[1]: 1.0})


class _Algebra:
    def __init__(self, name_of: Callable[[Var], str]) -> None:
        self._name_of = name_of

    def read(self, expression: Expression) -> Sum:
        if not isinstance(expression, tuple):
            return (
                _term(expression, ())
                if isinstance(expression, float)
                else {((expression, 1),): 1.0}
            )
        name, parts = expression[0], [self.read(part) for part in expression[1:]]
        match name, parts:
            case "add" | "sub", [first, second]:
                sign = 1.0 if name == "add" else -1.0
                total = {p: first.get(p, 0.0) + sign * second.get(p, 0.0) for p in first | second}
                return {product: c for product, c in total.items() if c}
            case "neg", [inner]:
                return _scaled(inner, -1.0)
            case "square", [inner]:
                return self._multiplied(inner, inner, 1)
            case "mul" | "div", [first, second] if second or name == "mul":
                return self._multiplied(first, second, 1 if name == "mul" else -1)
            case "abs", [inner]:
                c, product = self.factored(inner)
                return _term(abs(c), (((name, self.write({product: 1.0})), 1),) if product else ())
            case "max" | "min", _:
                parts.sort(key=lambda part: min(map(self._key, part), default=(True, [])))
                unit = abs(self.factored(parts[0])[0]) or 1.0
                arguments = (self.write({p: c / unit for p, c in own.items()}) for own in parts)
                return _term(unit, (((name, *arguments), 1),))
        return _term(1.0, (((name, *map(self.write, parts)), 1),))

    def factored(self, terms: Sum) -> tuple[float, Product]:
        """A sum as a coefficient times one product. A bracket's first coefficient is 1."""
        if not terms:
            return 0.0, ()
        first = min(terms, key=self._key)
        if len(terms) == 1:
            return terms[first], first
        if common := tuple(each for each in first if all(each in product for product in terms)):
            rest = {tuple(x for x in product if x not in common): c for product, c in terms.items()}
            rest = self.read(self.write(rest))  # Opens a bracket that has lost its factor.
            return self.factored(self._multiplied(rest, {common: 1.0}, 1))
        bracket = {product: c / terms[first] for product, c in terms.items()}
        return terms[first], ((self.write(bracket), 1),)

    def write(self, terms: Sum) -> Expression:
        ordered = sorted(terms, key=lambda p: (not p, terms[p] < 0, self._key(p)))
        if not ordered:
            return 0.0
        total = _written(terms[ordered[0]], ordered[0])
        for product in ordered[1:]:
            c = terms[product]
            is_taken = c < 0 and bool(product)
            total = ("sub" if is_taken else "add", total, _written(-c if is_taken else c, product))
        return total

    def _multiplied(self, first: Sum, second: Sum, power: int) -> Sum:
        (a, left), (b, right) = self.factored(first), self.factored(second)
        if not right:
            return _scaled(first, b**power)
        if not left and power == 1:
            return _scaled(second, a)
        powers = dict(left)
        for base, own in right:
            powers[base] = powers.get(base, 0) + power * own
        factors = [(base, own) for base, own in powers.items() if own]
        return _term(a * b**power, tuple(sorted(factors, key=lambda each: self._key((each,)))))

    def _key(self, product: Product) -> tuple[bool, list[tuple[bool, str, int]]]:
        """Sorts plain variables first, and the constant last."""
        named = ((substitute(base, self._name_of), own) for base, own in product)  # type: ignore[arg-type]
        return not product, [(isinstance(base, tuple), str(base), own) for base, own in named]


def _term(c: float, product: Product) -> Sum:
    return {product: c} if c else {}


def _scaled(terms: Sum, factor: float) -> Sum:
    return {product: c * factor for product, c in terms.items() if c * factor}


def _written(c: float, product: Product) -> Expression:
    above = [part for base, power in product for part in _powers(base, power)]
    below = [part for base, power in product for part in _powers(base, -power)]
    top = _times([c, *above] if c != 1 or not above else above)
    return ("div", top, _times(below)) if below else top


def _powers(base: Expression, power: int) -> list[Expression]:
    return [("square", base)] * (power // 2) + [base] * (power % 2) if power > 0 else []


def _times(parts: list[Expression]) -> Expression:
    return functools.reduce(lambda a, b: ("mul", a, b), parts)
