"""CuPy's parameter lists, such as "T x, raw float32 y", and the dtypes that a call gives them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...base.dtypes import BFLOAT16, BOOL, INT64, DType, device_dtype
from .unit import Variable, users_type

_PARAMETER = re.compile(r"\s*(raw\s+)?(\w+)\s+([A-Za-z_]\w*)\s*", re.ASCII)
_RESERVED = re.compile(r"i|_(\d+|cast\d+|done|ind)")


class Parameter(NamedTuple):
    name: str
    type: str  # a dtype's name, or one letter that stands for the dtype of an argument
    is_raw: bool

    def variable(self, dtype: DType, is_array: bool = True) -> Variable:
        is_raw = self.is_raw and is_array
        kind = (
            "uchar" if is_raw and dtype == BOOL else self.type if len(self.type) == 1 else users_type(dtype)
        )
        return Variable(self.name, kind, dtype, is_raw, dtype.kind == "c")


def named_dtype(name: str) -> DType:
    return BFLOAT16 if name == "bfloat16" else device_dtype(name)


def parse(inputs: str, outputs: str) -> tuple[tuple[Parameter, ...], tuple[Parameter, ...]]:
    lists = _parse(inputs), _parse(outputs)
    names = [parameter.name for parameters in lists for parameter in parameters]
    for name in names:
        if _RESERVED.fullmatch(name) or names.count(name) > 1:
            raise ValueError(
                f"the parameter name {name!r} is {'repeated' if names.count(name) > 1 else 'reserved'}"
            )
    return lists


def _parse(text: str) -> tuple[Parameter, ...]:
    parameters = []
    for item in text.split(",") if text.strip() else ():
        if not (found := _PARAMETER.fullmatch(item)):
            raise ValueError(f"a parameter looks like 'T x' or 'raw float32 x', not {item.strip()!r}")
        raw, kind, name = found.groups()
        if not (len(kind) == 1 and kind.isalpha()):
            try:
                kind = named_dtype(kind).name
            except TypeError:
                raise ValueError(
                    f"the type of {name!r} must be one letter or a dtype, not {kind!r}"
                ) from None
        parameters.append(Parameter(name, kind, bool(raw)))
    return tuple(parameters)


def bind_types(kernel: str, parameters: Sequence[Parameter], kinds: Sequence[Any]) -> dict[str, DType]:
    """The dtype for each type's name. `kinds` has each array's dtype, each scalar's type, or else None.

    Arrays must fit exactly. A scalar is converted, and decides a letter only if no array does.
    """
    types = {p.type: named_dtype(p.type) for p in parameters if len(p.type) > 1}
    for parameter, kind in zip(parameters, kinds, strict=True):
        if isinstance(kind, np.dtype) and types.setdefault(parameter.type, kind) != kind:
            raise TypeError(
                f"{kernel}: `{parameter.type} {parameter.name}` must be {types[parameter.type]} here, "
                f"not {kind}. Convert it with astype()"
            )
    for parameter in parameters:
        if parameter.type not in types:
            scalars = [
                kind() for p, kind in zip(parameters, kinds, strict=True) if p.type == parameter.type and kind
            ]
            if not scalars:
                raise TypeError(
                    f"{kernel}: no input decides the dtype of `{parameter.type} {parameter.name}`. "
                    "Pass an output array"
                )
            types[parameter.type] = device_dtype(np.result_type(*scalars))
    return types


def letters(types: Mapping[str, DType]) -> dict[str, str]:
    """The C type that each letter stands for."""
    return {name: users_type(dtype) for name, dtype in types.items() if len(name) == 1}


def integer(name: str) -> Variable:
    return Variable(name, "long", INT64)
