"""Numbers that remember how they were worked out, so that the working can be repeated for other values.

Planning code is written for plain numbers. Run once on `Traced` ones, it leaves behind straight-line Python:
the arithmetic that it did, and a guard for each branch that it took. Code that needs the value itself, to
index a list or to call NumPy, pins it, which is a guard too. So the result is right whenever its guards pass.
"""

import operator
from collections.abc import Callable, Iterable
from functools import lru_cache, wraps
from types import CodeType
from typing import Any, TypeVar, cast

import numpy as np

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

open_traces: set["Trace"] = set()  # of all threads. While it is empty, every number is plain


class Trace:
    """A function that is being written, line by line. It returns None as soon as a guard fails."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._constants: dict[str, Any] = {}
        self._names: dict[Any, str] = {}  # of constants by id, and of variables by expression
        self._guards: set[str] = set()
        self.objects: dict[Any, Any] = {}  # those made of traced numbers, so that equal ones are identical
        self.is_open = False

    def while_open(self, work: Callable[..., T], *args: Any) -> T:
        """No `with` block, whose exit an interrupt could skip."""
        try:
            self.is_open = True
            open_traces.add(self)
            return work(self, *args)
        finally:
            self.is_open = False
            open_traces.discard(self)
            self._constants, self.objects = {}, {}  # they may be in cycles, and must not keep arrays alive

    def constant(self, value: Any) -> str:
        name = self._names.setdefault(id(value), f"k{len(self._constants)}")
        self._constants[name] = value
        return name

    def variable(self, expression: str) -> str:
        """A name for an expression without effects, which is evaluated once."""
        if expression.isidentifier():
            return expression
        if expression not in self._names:
            self._names[expression] = name = f"v{len(self._names)}"
            self._lines.append(f"{name} = {expression}")
        return self._names[expression]

    def unpack(self, expression: str, count: int) -> list[str]:
        """Names for the items of a sequence whose length is certain."""
        names = [f"v{len(self._lines)}_{k}" for k in range(count)]
        self._lines += [f"{', '.join(names)}, = {expression}"] * bool(count)
        return names

    def require(self, condition: str, otherwise: bool | None = None) -> None:
        if condition not in self._guards:
            self._guards.add(condition)
            self._lines.append(f"if not ({condition}): return {otherwise}")

    def require_equal(self, expression: str, number: Any) -> None:
        if isinstance(number, int | np.integer) or (number and number == number and not number.imag):
            self.require(f"{expression} == {self.text(number)}")
        else:  # `==` takes one zero for the other, and no NaN for itself
            self.require(f"repr({expression}) == {self.constant(repr(number))}")

    def effect(self, expression: str) -> str:
        """A name for the result of an action. Actions must follow all the guards."""
        name = f"e{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        return name

    def statement(self, line: str) -> None:
        self._lines.append(line)

    def number(self, name: str, value: Any) -> Any:
        """The number that a variable holds. This time it is `value`."""
        return Traced(self, value, name)

    def text(self, value: Any) -> str:
        """An expression for a value. Objects that are made of traced numbers spell themselves."""
        kind = type(value)
        if kind is Traced:
            return self.variable(value.expression()) if value.is_free else self.text(value.value)
        if kind is int or kind is bool or value is None:
            return f"({value})" if kind is int and value < 0 else repr(value)
        if kind is tuple:
            return f"({''.join(self.text(item) + ', ' for item in value)})"
        return value.spell(self) if hasattr(kind, "spell") else self.constant(value)

    def compile(self, parameters: str, result: str) -> Callable[..., Any]:
        """The source holds only names that we made up and integers. All else is passed as a constant."""
        lines = [f"def traced({parameters}):", *self._lines, f"return {result}"]
        scope = dict(self._constants)
        exec(_compiled("\n    ".join(lines)), scope)
        return scope.pop("traced")


@lru_cache(512)  # functions that differ only in constants share their text
def _compiled(text: str) -> CodeType:
    return compile(text, "<traced>", "exec")


def is_traced(value: Any) -> bool:
    return type(value) is Traced and value.is_free


def peek(value: Any) -> Any:
    """A number's present value, with no guard: for choices that cannot change a result."""
    return value.value if type(value) is Traced else value


def pin(value: Any) -> Any:
    """A number's present value, which becomes a condition of the trace."""
    if type(value) is not Traced:
        return value
    if value.is_free:
        value.trace.require_equal(value.trace.text(value), value.value)
        value.is_pinned = True
    return value.value


def identity_of(value: Any) -> Any:
    """A key for numbers that pins none of them. Equal keys mean equal values, but not the reverse."""
    if type(value) is tuple:
        return tuple(map(identity_of, value))
    return value.expression() if is_traced(value) else peek(value)


def derive(function: Callable[..., Any], *operands: Any) -> Any:
    """`function(*operands)`, for a pure function of numbers. Its branches leave no guards."""
    if not open_traces:
        return function(*operands)
    result = function(*map(peek, operands))
    for operand in operands:
        if is_traced(operand):
            return Traced(operand.trace, result, (f"{operand.trace.constant(function)}({{}})", operands))
    return result


def largest(numbers: Iterable[Any]) -> Any:
    distinct = {identity_of(number): number for number in numbers}.values()
    traced = [number for number in distinct if is_traced(number)]
    plain = max((peek(number) for number in distinct if not is_traced(number)), default=0)
    return derive(max, plain, *traced) if traced else plain


def cached_on_sizes(function: F) -> F:
    """`lru_cache`, which would pin any traced number among the arguments to hash it."""
    cached = lru_cache(2048)(function)

    @wraps(function)
    def call(*args: Any) -> Any:
        return function(*args) if open_traces else cached(*args)

    return cast(F, call)


def _operator(function: Callable[[Any, Any], Any], sign: str) -> tuple[Callable[..., Any], ...]:
    def combine(one: Any, other: Any) -> Any:
        if not all(type(x) is Traced or isinstance(x, _NUMBERS) for x in (one, other)):
            # Python itself asks a list for `[0] * n`, and our arrays take traced operands.
            is_host_array = isinstance(one, np.ndarray) or isinstance(other, np.ndarray)
            return function(pin(one), pin(other)) if is_host_array else NotImplemented
        result = function(peek(one), peek(other))
        traced = one if is_traced(one) else other
        if not is_traced(traced):
            return result
        if type(peek(one)) is int and type(peek(other)) is int:
            simpler = _simplified(traced.trace, function, one, other, result)
            if simpler is not None:
                return simpler
        if function is operator.pow and type(peek(other)) is not int:
            traced.trace.require(f"{traced.trace.text(one)} >= 0") if peek(one) >= 0 else pin(one)
        elif function is operator.pow and type(peek(one)) is int:
            bool(other < 0)  # it decides between an int and a float
        return Traced(traced.trace, result, (f"{{}} {sign} {{}}", (one, other)))

    return combine, lambda self, other: combine(other, self)


_NUMBERS = (int, float, complex, np.number, np.bool_)
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


def _sum_of(value: Any) -> tuple[dict[str, tuple["Traced", int]], int]:
    """An integer as multiples of others, by their expressions, and a constant."""
    if not is_traced(value):
        return {}, peek(value)
    return value.sum or ({value.expression(): (value, 1)}, 0)


def _simplified(trace: Trace, function: Any, one: Any, other: Any, result: Any) -> Any:
    """Integers are kept as sums, so that `(i + 1) - i` is plainly 1 and `4 * i % 4` plainly 0."""
    (terms, constant), (other_terms, other_constant) = _sum_of(one), _sum_of(other)
    if function is operator.add or function is operator.sub or function in _COMPARISONS:
        sign, terms = 1 if function is operator.add else -1, dict(terms)
        for key, (part, times) in other_terms.items():
            terms[key] = part, terms.get(key, (part, 0))[1] + sign * times
        constant += sign * other_constant
    elif function is operator.mul and not (terms and other_terms):
        factor = other_constant if terms else constant
        terms = {key: (part, times * factor) for key, (part, times) in (terms or other_terms).items()}
        constant *= other_constant
    elif function in (operator.floordiv, operator.mod) and not other_terms:
        if any(times % other_constant for _, times in terms.values()):
            return None
        if function is operator.mod:
            return result
        terms = {key: (part, times // other_constant) for key, (part, times) in terms.items()}
        constant //= other_constant
    else:
        return None
    terms = {key: term for key, term in sorted(terms.items()) if term[1]}
    if not terms or function in _COMPARISONS:
        return None if terms else result
    parts = tuple(part for part, _ in terms.values())
    if len(parts) == 1 and not constant and all(times == 1 for _, times in terms.values()):
        return parts[0]
    spelt = ["{}" if times == 1 else f"{times} * {{}}" for _, times in terms.values()]
    total = Traced(trace, result, (" + ".join(spelt + [str(constant)] * bool(constant)), parts))
    total.sum = terms, constant
    return total


def _pinning(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: function(pin(self), *args, **kwargs)


class Traced:
    """Stands for a Python or NumPy scalar. Once its trace has closed, it acts as the plain value."""

    __slots__ = ("_working", "is_pinned", "sum", "trace", "value")

    def __init__(self, trace: Trace, value: Any, working: str | tuple[str, tuple[Any, ...]]) -> None:
        self.trace, self.value, self._working = trace, value, working
        self.is_pinned = False
        self.sum: tuple[dict[str, tuple[Traced, int]], int] | None = None

    @property
    def is_free(self) -> bool:
        return self.trace.is_open and not self.is_pinned

    def expression(self) -> str:
        """Spelt only when it is needed, so unused arithmetic costs a later call nothing."""
        if type(self._working) is tuple:
            template, operands = self._working
            names = list(map(self.trace.text, operands))
            is_call = template.count("{}") == 1
            self._working = template.format(", ".join(names)) if is_call else template.format(*names)
        return cast(str, self._working)

    def __bool__(self) -> bool:
        truth = bool(self.value)
        if self.is_free:
            self.trace.require(self.expression() if truth else f"not ({self.expression()})")
        return truth

    __add__, __radd__ = _operator(operator.add, "+")
    __sub__, __rsub__ = _operator(operator.sub, "-")
    __mul__, __rmul__ = _operator(operator.mul, "*")
    __truediv__, __rtruediv__ = _operator(operator.truediv, "/")
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv, "//")
    __mod__, __rmod__ = _operator(operator.mod, "%")
    __pow__, __rpow__ = _operator(operator.pow, "**")
    __lshift__, __rlshift__ = _operator(operator.lshift, "<<")
    __rshift__, __rrshift__ = _operator(operator.rshift, ">>")
    __and__, __rand__ = _operator(operator.and_, "&")
    __or__, __ror__ = _operator(operator.or_, "|")
    __xor__, __rxor__ = _operator(operator.xor, "^")
    __lt__, __gt__ = _operator(operator.lt, "<")
    __le__, __ge__ = _operator(operator.le, "<=")
    __eq__, __ne__ = _operator(operator.eq, "==")[0], _operator(operator.ne, "!=")[0]

    def __neg__(self) -> Any:
        return 0 - self if type(self.value) is int else derive(operator.neg, self)

    def __pos__(self) -> Any:
        return derive(operator.pos, self)

    def __invert__(self) -> Any:
        return derive(operator.invert, self)

    def __abs__(self) -> Any:
        return derive(abs, self)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def bit_length(self) -> Any:
        return derive(int.bit_length, self)

    @property
    def real(self) -> Any:
        return pin(self).real if isinstance(self.value, complex) else self

    __index__, __hash__ = _pinning(operator.index), _pinning(hash)
    __int__, __float__, __complex__ = _pinning(int), _pinning(float), _pinning(complex)
    __round__, __trunc__ = _pinning(round), _pinning(lambda value: value.__trunc__())
    __floor__ = _pinning(lambda value: value.__floor__())
    __ceil__ = _pinning(lambda value: value.__ceil__())
    __str__, __repr__, __format__ = _pinning(str), _pinning(repr), _pinning(format)
    __array__ = _pinning(np.array)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` answers as for the value."""
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # asking for what it lacks pins nothing
        return getattr(self.value if name in ("dtype", "ndim", "shape") else pin(self), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        others = [x for x in (*inputs, *kwargs.get("out", ())) if not isinstance(x, _NUMBERS)]
        if not others and not kwargs and method == "__call__" and ufunc.nout == 1:
            return derive(ufunc, *inputs)
        if any(hasattr(x, "__array_ufunc__") and not isinstance(x, np.ndarray) for x in others):
            return NotImplemented
        return getattr(ufunc, method)(*map(pin, inputs), **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if any(kind is not Traced and not issubclass(kind, np.ndarray) for kind in types):
            return NotImplemented
        unwrap = peek if function in (np.ndim, np.shape, np.size, np.result_type) else pin
        keywords = {name: unwrap(value) for name, value in kwargs.items()}
        return function._implementation(*map(unwrap, args), **keywords)
