"""CLArray against ndarray and NumPy's scalars: names, signatures and Python's protocols."""

import array
import copy
import inspect
import io
import math
import operator
import pickle
import warnings
from collections import deque
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest

import clarray_ext as cx
from tests.support import DTYPES

# What describes host memory or subclasses, and pickle's internals.
NOT_OFFERED = {"base", "ctypes", "data", "fromhex", "itemset", "newbyteorder", "ptp", "tostring"} | {
    *("__array_finalize__", "__array_interface__", "__array_struct__", "__array_wrap__", "__buffer__"),
    *("__getformat__", "__getnewargs__", "__setstate__"),
}
GRID = np.arange(6).reshape(2, 3)
SCALARS = [np.True_, np.int64(3), np.uint8(2), np.float32(-2.5), np.float64(4), np.complex64(1 + 2j)]
ARRAYS = [GRID, np.array([1.5]), np.zeros(0, "f4"), np.uint8([1, 2])]


def on_device(value):
    return cx.asarray(value)[()] if isinstance(value, np.generic) else cx.asarray(value)


def described(value):
    """A result in terms that are the same for both libraries."""
    if isinstance(value, cx.CLArray):
        value = value.get()[()] if not value.ndim and not value.flags.writeable else value.get()
    if isinstance(value, np.ndarray | np.generic):
        return isinstance(value, np.generic), value.dtype, value.shape, repr(value.tolist())
    return (type(value), [described(item) for item in value] if isinstance(value, list | tuple) else value)


def outcome(call, value):
    with cx.options(fallback="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            return described(call(value))
        except (TypeError, ValueError, IndexError, KeyError, AttributeError, OverflowError) as error:
            return next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")


def assert_alike(source, values):
    call = eval(f"lambda a: {source}")
    for value in values:
        assert outcome(call, on_device(value)) == outcome(call, value.copy()), f"{source} for {value!r}"


def public_names(kind):
    return {name for name in dir(kind) if name[0] != "_" or name.endswith("__")} - NOT_OFFERED


@pytest.mark.parametrize("host", [GRID, *(dtype.type(1) for dtype in DTYPES)], ids=lambda a: type(a).__name__)
def test_every_name_is_there(host):
    ours = on_device(host)
    assert [name for name in public_names(host) if hasattr(host, name) and not hasattr(ours, name)] == []


def test_flags_and_flat_have_every_name():
    for part in ("flags", "flat"):
        assert public_names(getattr(GRID, part)) - set(dir(getattr(on_device(GRID), part))) <= {"__delitem__"}


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="ndarray has no signatures")
def test_methods_take_numpys_arguments():
    for name in public_names(np.ndarray):
        if name[0] == "_" or not callable(method := getattr(np.ndarray, name)):
            continue
        ours = inspect.signature(getattr(cx.CLArray, name))
        numpys = inspect.signature(method).parameters.values()
        positional = [p.name for p in numpys if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        bound = ours.bind_partial(*positional).arguments
        for p in numpys:
            if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
                ours.bind_partial(**{p.name: None})
                assert bound.get(p.name, p.name) == p.name, f"{name}: {p.name}"


def mutated(change, target, *arguments):
    change(target, *arguments)
    return target


FOR_BOTH = [
    *(
        "bool(a)",
        "int(a.real)",
        "float(a.real)",
        "complex(a)",
        "operator.index(a)",
        "len(a)",
        "list(a)",
        "hash(a)",
    ),
    *(
        "list(reversed(a))[:1] if a.ndim else 0",
        "bytes(a)",
        "str(a)",
        "f'{a}'",
        "f'{a:5.1f}'",
        "'%d' % a.real",
    ),
    *("[0] * a", "a * [1]", "(1,) * a", "a * (1,)", "'ab' * a", "a * 'ab'", "b'x' * a if not a.ndim else 0"),
    *("mutated(operator.imul, [7], a)", "operator.imul([7], a)", "operator.imul(a, [1])", "[1] + a"),
    *(
        "pow(a, 2, 3)",
        "a.__pow__(1, None)",
        "pow(2, a, 3)",
        "divmod(a, 2)",
        "operator.delitem(a, 0) if a.ndim else 0",
    ),
    *(
        "(a == None) if a.ndim else bool(a == None)",
        "a != 'auto'",
        "a == ['x']",
        "np.bool_(a == object())",
        "np.bool_(a != {})",
        "a < None",
        "a < 'x'",
    ),
    *(
        "np.bool_(a == Fraction(3, 2))",
        "np.bool_(Fraction(3, 2) != a)",
        "a == np.datetime64('2020')",
        "a in [None, 'x']",
    ),
    *("a.any(dtype=bool)", "a.all(dtype=int)", "a.conj(None)", "a.astype(bool) ** 2"),
    *("a.real", "a.imag", "a.conj()", "a.T", "a.copy()", "copy.copy(a)", "pickle.loads(a.dumps())", "a[()]"),
    *("a[...]", "a.view()", "a.view(f'u{a.itemsize}')", "a.byteswap()", "a.ravel()", "a.squeeze()"),
    *("a.getfield('u1', a.itemsize - 1)", "a.getfield('c16')", "a.reshape(-1)", "a.astype(None)"),
    *("a.item()", "a.item(0)", "a.item(-1)", "a.item(())", "a.item((1,))", "a.item(0, 0, 0)", "a.item(9)"),
    *("a.numerator", "a.denominator", "a.is_integer()", "a.as_integer_ratio()", "a.bit_count()", "a.hex()"),
    *("operator.setitem(a, ..., 1)", "a.copy('Z')", "a.ravel(1)", "a.astype('f4', casting='nope')"),
]


@pytest.mark.parametrize("source", FOR_BOTH)
def test_arrays_and_scalars_behave_as_numpys(source):
    assert_alike(source, [*SCALARS, *ARRAYS])


@pytest.mark.parametrize(
    "source",
    [
        *("round(a)", "round(a, 1)", "round(a, ndigits=-1)", "math.floor(a)", "math.ceil(a)", "range(a)"),
        *("deque([1]) * a", "a * bytearray(b'x')", "array.array('b', [1]) * a", "a * timedelta(1)"),
        *(
            "timedelta(1) / a",
            "a + Fraction(1, 2)",
            "float(Fraction(1, 2) - a)",
            "bool(a < Fraction(7, 2))",
            "a + None",
        ),
    ],
)
def test_scalars_are_numbers(source):
    assert_alike(source, SCALARS[1:5])


def test_rounding_to_an_int_is_exact():
    assert math.trunc(cx.asarray([-2.5, -1]).sum()) == -3
    big = cx.asarray([2**62 + 1]).max()
    assert [math.trunc(big), math.floor(big), math.ceil(big), round(big)] == [2**62 + 1] * 4
    with pytest.raises(TypeError, match="0-d"):
        math.trunc(cx.ones(2))


@pytest.mark.parametrize(
    "source",
    [
        *(
            "4 in a",
            "a.conj(a * 0)",
            "'x' in a",
            "None in a",
            "a > Fraction(5, 2)",
            "a.item(1, 2)",
            "a.item(slice(1))",
        ),
        *("operator.imatmul(a, np.eye(3, dtype=int))", "operator.imatmul(a[0], a[1])", "a.view(type(a))"),
        *("a.view(dtype='f8', type=type(a))", "type(a)[int].__args__", "(a % 2).choose(7, 8)"),
        *("(a % 2).choose([7, 8], mode='clip')", "mutated(lambda b: b.put(indices=[0], values=9), a)"),
        *(
            "mutated(lambda b: b.setfield(1, 'u1', 1), a)",
            "a.setflags(align=True, uic=False)",
            "a.setflags(uic=1)",
        ),
        *("a.to_device(a.device, stream=1)", "type(a)((2, 1), None, None, 0, None, 'F').strides"),
        *("a.flat == 2", "a.flat < a.T.flat", "a.flat.coords", "mutated(next, a.T.flat).coords"),
        *(
            "mutated(list, a.flat).coords",
            "operator.delitem(a.flat, 0)",
            "mutated(setattr, a, 'flat', (-a).T.flat)",
        ),
        *(
            "[a.T.flags[key] for key in 'C F W A X B CA FORTRAN FNC FORC WRITEBACKIFCOPY'.split()]",
            "a.flags['Z']",
        ),
        *("(operator.setitem(a.flags, 'W', False), a.flags.writeable)", "a.flags == a.copy().flags"),
        *("setattr(a.flags, 'writable', False)", "a.copy().flags.num", "repr(a.copy().flags)"),
    ],
)
def test_arrays_behave_as_numpys(source):
    assert_alike(source, [GRID])


def test_comparing_with_none_or_text_stays_on_the_device():
    with cx.options(fallback="raise"):
        assert [(cx.ones(2) == other).tolist() for other in (None, "auto", ["a", "b"])] == [[False] * 2] * 3


def test_dump(tmp_path):
    stream = io.BytesIO()
    for file in (stream, tmp_path / "file"):
        cx.asarray(GRID).dump(file)
    for data in (stream.getvalue(), (tmp_path / "file").read_bytes()):
        assert pickle.loads(data).tolist() == GRID.tolist()


BINARY = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor".split()


def foreign(**attributes):
    """An operand that answers every reflected operator with that operator's name."""
    names = [f"__r{name}__" for name in (*BINARY, "divmod")] + [
        f"__{n}__" for n in "eq ne lt le gt ge".split()
    ]
    return type("Foreign", (), attributes | {name: lambda *_, name=name: name for name in names})()


@pytest.mark.parametrize("attributes", [{"__array_priority__": 0.5}, {"__array_ufunc__": None}], ids=str)
@pytest.mark.parametrize("host", [GRID, np.int64(2)], ids=["array", "scalar"])
def test_operators_defer_as_numpys_do(attributes, host):
    names = [*BINARY, *(f"i{name}" for name in BINARY), "eq", "ne", "lt", "le", "gt", "ge"]
    other = foreign(**attributes)
    for function in (divmod, *(getattr(operator, f"__{name}__") for name in names)):
        ours, numpys = (outcome(lambda a, f=function: f(a, other), a) for a in (on_device(host), host.copy()))
        assert ours == numpys, function


@pytest.mark.parametrize("name", ["matmul", "imatmul", "add", "sub", "mul", "eq", "lt"])
def test_sparse_operands(name):
    sparse = pytest.importorskip("scipy.sparse")
    function, host = getattr(operator, name), np.arange(9.0).reshape(3, 3)
    for matrix in (sparse.eye(3, format="csr"), sparse.eye_array(3, format="csc")):
        for step in (1, -1):
            with cx.options(fallback="ignore"), warnings.catch_warnings(action="ignore"):
                results = [function(*(a, matrix.copy())[::step]) for a in (cx.asarray(host), host.copy())]
            np.testing.assert_array_equal(*(r.toarray() if sparse.issparse(r) else r for r in results))


__all__ = ["Fraction", "array", "copy", "deque", "timedelta"]  # the expressions above use these
