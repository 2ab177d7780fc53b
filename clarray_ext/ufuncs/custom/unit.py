"""Users' C as a unit: text that can lie anywhere in one of our kernels, beside other units.

The user's text stays as it is. The preprocessor fences it in: our macros are hidden from it, its macros end
with it, and what it declares gets a suffix that no other unit has.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...base.dtypes import DType, c_type, memory_type, register_dtype
from ...cl.user_programs import located
from . import cuda_names
from .text import Text

_OUR_MACROS = re.compile(r"u?index_t|[A-Z][A-Z\d_]*")
_STANDARD_MACROS = re.compile(
    r"(M|FLT|DBL|HALF|FP|CLK?|[US]?CHAR|U?SHRT|U?INT|U?LONG|HUGE|ATOMIC)_\w+|INFINITY|NAN|MAXFLOAT|NULL"
)
_COMPONENTS = re.compile(r"[xyzw]{1,4}|lo|hi|even|odd|[sS][\da-fA-F]+")  # of vectors
SUFFIX = re.compile(r"_own[\da-f]{12}(CHAIN_STEP)?")


class Variable(NamedTuple):
    """One that the user's statements can name."""

    name: str
    type: str  # as the user's C knows it
    dtype: DType  # that carries it
    is_raw: bool = False  # a pointer to a whole array
    is_cast: bool = False  # its type is a struct, whose bits travel as the dtype

    @property
    def carrier(self) -> str:
        return memory_type(register_dtype(self.dtype))


class Function(NamedTuple):
    """`body` is statements. Each piece of the user's in it is marked by `located`."""

    inputs: Sequence[Variable]
    outputs: Sequence[Variable]
    body: str


def users_type(dtype: DType) -> str:
    return "bool" if dtype.kind == "b" else dtype.name if dtype.kind == "c" else c_type(dtype)


class Unit:
    """For each function, `source` defines the one that `entries` names.

    That takes the inputs as their carriers and then a pointer to each output, which it reads and writes.
    """

    def __init__(self, types: Mapping[str, str], preamble: str, functions: Sequence[Function]) -> None:
        self.functions, theirs = functions, Text(preamble)
        self.text = Text("\n".join([preamble, *(function.body for function in functions)]))
        variables = [v for function in functions for v in (*function.inputs, *function.outputs)]
        mentioned = self.text.names | {*types.values(), *(v.type for v in variables)}
        ours = "\n".join(
            [
                *(
                    f"typedef struct {{ {real} re, im; }} {name};"
                    for name, real in (("complex64", "float"), ("complex128", "double"))
                    if name in mentioned - theirs.declared
                ),
                cuda_names.definitions(self.text, theirs.declared | self.text.macros),
                *(f"typedef {meaning} {name};" for name, meaning in types.items()),
            ]
        )
        added = Text(ours)
        declared, macros = theirs.declared | added.declared, self.text.macros | added.macros
        # A vector's components are not ours to rename.
        unsafe = {name for name in declared & self.text.members if _COMPONENTS.fullmatch(name)}
        self.must_run_alone = theirs.may_declare_more or bool(unsafe)
        hidden = {
            name
            for name in self.text.names | {variable.name for variable in variables}
            if _OUR_MACROS.fullmatch(name) and not _STANDARD_MACROS.fullmatch(name)
        }
        suffix = "_own" + hashlib.sha256(repr((ours, preamble, functions)).encode()).hexdigest()[:12]
        self.entries = [f"entry{number}{suffix}" for number in range(len(functions))]
        heads = [_head(entry, function) for entry, function in zip(self.entries, functions, strict=True)]
        fenced = sorted(hidden | declared | macros | {"return"})
        self.source = "\n".join(
            [
                *(f"INLINE {head};" for head in heads),
                "#define _JOINED(a, b) a##b",
                "#define _JOIN(a, b) _JOINED(a, b)",
                *(f'#pragma push_macro("{name}")\n#undef {name}' for name in fenced),
                # A chain may hold the same unit in several of its steps.
                *(f"#define {name} _JOIN({name}{suffix}, CHAIN_STEP)" for name in sorted(declared - unsafe)),
                ours + located("preamble", preamble) + "#define return goto _done",
                *(f"{head} {{{_body(function)}}}" for head, function in zip(heads, functions, strict=True)),
                *(f'#undef {name}\n#pragma pop_macro("{name}")' for name in fenced),
                "#pragma OPENCL FP_CONTRACT OFF",  # in case the preamble turned it on
            ]
        )


def _head(entry: str, function: Function) -> str:
    parameters = [
        f"global const {v.carrier} *_{k}" if v.is_raw else f"{v.carrier} {'*' * (v in function.outputs)}_{k}"
        for k, v in enumerate((*function.inputs, *function.outputs))
    ]
    return f"void {entry}({', '.join(parameters) or 'void'})"


def _body(function: Function) -> str:
    before, after = [], []
    for k, variable in enumerate((*function.inputs, *function.outputs)):
        name, kind, is_output = variable.name, variable.type, variable in function.outputs
        const, given = ("", f"*_{k}") if is_output else ("const ", f"_{k}")
        if variable.is_raw:
            before.append(f"global {const}{kind} *{name} = (global {const}{kind} *)_{k};")
        elif variable.is_cast:
            before.append(f"union {{ {variable.carrier} _bits; {kind} _value; }} _cast{k} = {{{given}}};")
            before.append(f"{const}{kind} {name} = _cast{k}._value;")
            after += [f"_cast{k}._value = {name}; {given} = _cast{k}._bits;"] * is_output
        else:
            before.append(f"{const}{kind} {name} = {given};")
            after += [f"{given} = {name};"] * is_output
    # `continue` and `return` both end the work on one element.
    return "\n".join(["", *before, f"do {{{function.body};}} while (0);", "_done:;", *after, ""])
