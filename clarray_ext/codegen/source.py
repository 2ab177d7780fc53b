"""Collects the C definitions of one kernel: operations, and moves between memory and vectors."""

from collections.abc import Sequence
from string import Template
from textwrap import dedent, indent

from ..base.dtypes import (
    BOOL,
    TRAITS,
    UINT8,
    UINT16,
    DType,
    c_type,
    int_range,
    is_narrow,
    memory_type,
    real_dtype,
    widened,
)
from ..cl.device import Device
from .casts import from_bits_op, to_bits_op
from .loader import MAX_LANES
from .op import Op, Pointer, Uniform, dtype_of

WIDTHS = (1, 2, 4, 8, MAX_LANES)
_SIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}


def _lane_range(start: int, stop: int, step: int = 1) -> str:
    return ".s" + "".join(f"{lane:x}" for lane in range(start, stop, step))


class Source:
    """Each method returns a C name, and defines it on first use."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._definitions: dict[str, str] = {}
        self._ops: dict[tuple[Op, int, tuple[int, ...]], str] = {}

    def text(self) -> str:
        return "\n".join(self._definitions.values())

    def add(self, text: str) -> None:
        self._definitions.setdefault(text, text)

    def function(self, result: str, name: str, parameters: str, body: str) -> str:
        if name not in self._definitions:
            lines = indent(dedent(body).strip(), "    ")
            self._definitions[name] = f"INLINE {result} {name}({parameters}) {{\n{lines}\n}}"
        return name

    def type(self, dtype: DType, lanes: int = 1) -> str:
        name = c_type(dtype, lanes)
        if dtype.kind == "c":
            self.add(f"typedef struct {{ {c_type(real_dtype(dtype), lanes)} re, im; }} {name};")
        return name

    # Operations

    def op(self, op: Op, lanes: int, runs: tuple[int, ...] = ()) -> str:
        """`runs` lists the parameters that come as the first of consecutive indices: see Op.run_code."""
        if (op, lanes, runs) not in self._ops:
            self._ops[op, lanes, runs] = self._define_op(op, lanes, runs)
        return self._ops[op, lanes, runs]

    def _define_op(self, op: Op, lanes: int, runs: tuple[int, ...]) -> str:
        declared, values = [], {}
        for number, (parameter, name) in enumerate(zip(op.parameters, op.names, strict=False)):
            if isinstance(parameter, Pointer):
                declared.append(f"global const {memory_type(parameter.dtype)} *{name}")
            elif isinstance(parameter, Uniform):
                declared.append(f"{self.type(parameter.dtype)} {name}")
            else:
                declared.append(f"{self.type(parameter, 1 if number in runs else lanes)} {name}")
                values[name] = parameter
        result = self.type(op.result, lanes)
        for parameter in (*op.parameters, op.result):
            if is_narrow(dtype_of(parameter)):
                self._conversions(dtype_of(parameter), WIDTHS if isinstance(parameter, Pointer) else (lanes,))
        if op.lanewise and lanes > 1 and not runs:
            body = self._lane_by_lane(op, lanes, values)
        elif op.approximate and not op.lanewise and self.device.is_cpu and lanes < MAX_LANES:
            body = self._at_full_width(op, lanes, values)
        else:
            spellings = self._spellings(next(iter(values.values()), op.result), lanes) | {"R": result}
            for helper in op.helpers:
                self.add(Template(helper).substitute(spellings))
            body = Template(op.run_code if runs and op.run_code else op.code).substitute(spellings)
            if "return" not in body:
                body = f"return {body};"
            if is_narrow(op.result) and not op.moves:
                exact = self.function(
                    result, f"{op.name}_{len(self._definitions)}", ", ".join(declared), body
                )
                call = f"{exact}({', '.join(op.names[: len(declared)])})"
                body = f"return {op.result.name}_from_bits({op.result.name}_to_bits({call}));"
        return self.function(result, f"{op.name}_{len(self._definitions)}", ", ".join(declared), body)

    def _conversions(self, narrow: DType, widths: Sequence[int]) -> None:
        for lanes in widths:
            real, bits = c_type(narrow, lanes), c_type(UINT16, lanes)
            heads = f"{real} {narrow.name}_from_bits({bits} bits)", f"{bits} {narrow.name}_to_bits({real} x)"
            for head, body in zip(heads, (TRAITS[narrow].from_bits, TRAITS[narrow].to_bits), strict=True):
                lines = Template(" ".join(body.split())).substitute(N=lanes if lanes > 1 else "")
                self.add(f"OVERLOAD {head} {{ {lines} }}")

    def _spellings(self, dtype: DType, lanes: int) -> dict[str, str]:
        width = str(lanes) if lanes > 1 else ""
        real = real_dtype(dtype)
        size = widened(real).itemsize
        low, high = int_range(dtype) if dtype.kind in "biu" else (0, 0)
        suffix = "" if size < 4 else ("U" if dtype.kind == "u" else "") + ("L" if size == 8 else "")
        return {
            "T": self.type(dtype, lanes),
            "E": c_type(real),
            "F": c_type(real, lanes),
            "N": width,
            "S": _SIGNED[size] + width,
            "U": "u" + _SIGNED[size] + width,
            "W": "u" + _SIGNED[max(size, 4)] + width,
            "K": "" if size == 8 else "f",
            "P": "" if size == 8 else "_F",
            "MIN": f"(-{high}{suffix} - 1)" if low else "0",
            "MAX": f"{high}{suffix}",
            "BITS": str(8 * size),
            "FROM_BITS": f"{dtype.name}_from_bits",
            "TO_BITS": f"{dtype.name}_to_bits",
        }

    def _lane_by_lane(self, op: Op, lanes: int, values: dict[str, DType]) -> str:
        lines = [
            f"{self.type(dtype)} {name}_[{lanes}]; {self.unpack(dtype, lanes)}({name}, {name}_);"
            for name, dtype in values.items()
        ]
        operands = ", ".join(f"{n}_[lane]" if n in values else n for n in op.names[: len(op.parameters)])
        lines += [
            f"{self.type(op.result)} result[{lanes}];",
            f"EACH_LANE({lanes}) result[lane] = {self.op(op, 1)}({operands});",
            f"return {self.pack(op.result, lanes)}(result);",
        ]
        return "\n".join(lines)

    def _at_full_width(self, op: Op, lanes: int, values: dict[str, DType]) -> str:
        """A CPU's math library has one routine for each width. Always using one keeps results equal."""

        def repeated(name: str, dtype: DType) -> str:
            if dtype.kind != "c":
                return f"({c_type(dtype, MAX_LANES)})({', '.join([name] * (MAX_LANES // lanes))})"
            re, im = (repeated(f"{name}.{part}", real_dtype(dtype)) for part in ("re", "im"))
            return f"({self.type(dtype, MAX_LANES)}){{{re}, {im}}}"

        operands = [repeated(n, values[n]) if n in values else n for n in op.names[: len(op.parameters)]]
        return f"return {self.op(op, MAX_LANES)}({', '.join(operands)}){_lane_range(0, lanes)};"

    # Vectors and private arrays

    def splat(self, dtype: DType, lanes: int) -> str:
        """vector splat(scalar)"""
        vector, part = self.type(dtype, lanes), c_type(real_dtype(dtype), lanes)
        body = (
            f"{vector} v = {{({part})(x.re), ({part})(x.im)}}; return v;"
            if dtype.kind == "c"
            else "return x;"
        )
        return self.function(vector, f"splat_{vector}", f"{self.type(dtype)} x", body)

    def join(self, dtype: DType, lanes: int) -> str:
        """vector join(scalar, scalar, ...)"""
        vector, part = self.type(dtype, lanes), c_type(real_dtype(dtype), lanes)
        if dtype.kind != "c":
            return f"({vector})"
        re, im = (", ".join(f"x{lane}.{member}" for lane in range(lanes)) for member in ("re", "im"))
        parameters = ", ".join(f"{self.type(dtype)} x{lane}" for lane in range(lanes))
        body = f"{vector} v = {{({part})({re}), ({part})({im})}}; return v;"
        return self.function(vector, f"join_{vector}", parameters, body)

    def pack(self, dtype: DType, lanes: int) -> str:
        """vector pack(const scalar lanes[])"""
        vector = self.type(dtype, lanes)
        body = f"return {self.join(dtype, lanes)}({', '.join(f'x[{lane}]' for lane in range(lanes))});"
        return self.function(vector, f"pack_{vector}", f"const {self.type(dtype)} *x", body)

    def unpack(self, dtype: DType, lanes: int) -> str:
        """void unpack(vector, scalar lanes[])"""
        vector = self.type(dtype, lanes)
        body = " ".join(
            f"x[{lane}]{member} = v{member}{_lane_range(lane, lane + 1) if lanes > 1 else ''};"
            for lane in range(lanes)
            for member in ((".re", ".im") if dtype.kind == "c" else ("",))
        )
        return self.function("void", f"unpack_{vector}", f"{vector} v, {self.type(dtype)} *x", body)

    def reverse(self, dtype: DType, lanes: int) -> str:
        """vector reverse(vector). Not a swizzle, whose result Oclgrind takes for uninitialised."""
        vector, backwards = (
            self.type(dtype, lanes),
            ", ".join(f"x[{lane}]" for lane in reversed(range(lanes))),
        )
        body = f"""
            {self.type(dtype)} x[{lanes}]; {self.unpack(dtype, lanes)}(v, x);
            return {self.join(dtype, lanes)}({backwards});
        """
        return self.function(vector, f"reverse_{vector}", f"{vector} v", body)

    # Buffers

    def load(self, dtype: DType, lanes: int = 1, aligned: bool = False) -> str:
        """vector load(buffer, index): consecutive elements, from a multiple of the lanes if `aligned`."""
        vector, size = self.type(dtype, lanes), dtype.itemsize
        address = f"(global const {memory_type(dtype)} *)p + i"
        if dtype == BOOL:  # any byte but 0 is true: Pillow's 1-bit images hold 255
            body = f"return min({self.load(UINT8, lanes, aligned)}(p, i), ({vector})1);"
        elif is_narrow(dtype):
            body = f"return {self.op(from_bits_op(dtype), lanes)}({self.load(UINT16, lanes, aligned)}(p, i));"
        elif dtype.kind == "c":
            real, count = real_dtype(dtype), min(2 * lanes, MAX_LANES)
            load, part = self.load(real, count, aligned or lanes == 1), c_type(real, lanes)
            chunks = range(2 * lanes // count)
            body = "".join(
                f"{c_type(real, count)} c{k} = {load}((global const uchar *)({address}), {k * count});\n"
                for k in chunks
            )
            re, im = (", ".join(f"c{k}.{half}" for k in chunks) for half in ("even", "odd"))
            body += f"{vector} v = {{({part})({re}), ({part})({im})}}; return v;"
        elif lanes == 1:
            body = f"return *({address});"
        elif aligned:
            body = f"return as_{vector}(*(global const {self._words(dtype, lanes)} *)({address}));"
        elif size < 4 and lanes * size >= 8 and not self.device.is_cpu:
            body = self._load_shifted(dtype, lanes)
        else:
            body = f"return vload{lanes}(0, {address});"
        name = f"load_{dtype.name}x{lanes}{'_aligned' * aligned}"
        return self.function(vector, name, "global const uchar *p, index_t i", body)

    def _words(self, dtype: DType, lanes: int) -> str:
        """GPU compilers split vectors of small integers into several accesses, but not those of words."""
        words = dtype.itemsize * lanes // 4
        return f"uint{words if words > 1 else ''}" if dtype.itemsize < 4 and words else c_type(dtype, lanes)

    def _load_shifted(self, dtype: DType, lanes: int) -> str:
        """Unaligned small integers as whole words, shifted into place: a quarter of the loads."""
        per_word, count = 4 // dtype.itemsize, dtype.itemsize * lanes // 4
        words = ", ".join(f"w{k} = w[{k}]" for k in range(count))
        shifted = ", ".join(f"(uint)(upsample(w{k + 1}, w{k}) >> shift)" for k in range(count))
        return f"""
            global const uint *w = (global const uint *)p + (uindex_t)i / {per_word};
            uint shift = (i & {per_word - 1}) * {8 * dtype.itemsize};
            uint {words}, w{count} = w[shift ? {count} : {count - 1}];
            return as_{c_type(dtype, lanes)}((uint{count})({shifted}));
        """

    def store(self, dtype: DType, lanes: int = 1, aligned: bool = False) -> str:
        """void store(buffer, index, vector)"""
        vector = self.type(dtype, lanes)
        address = f"(global {memory_type(dtype)} *)p + i"
        if is_narrow(dtype):
            body = f"{self.store(UINT16, lanes, aligned)}(p, i, {self.op(to_bits_op(dtype), lanes)}(v));"
        elif dtype.kind == "c":
            real, count = real_dtype(dtype), min(2 * lanes, MAX_LANES)
            store = self.store(real, count, aligned or lanes == 1)
            picks = [_lane_range(lane, lane + 1) if lanes > 1 else "" for lane in range(lanes)]
            parts = [f"v.{member}{pick}" for pick in picks for member in ("re", "im")]
            body = "\n".join(
                f"{store}((global uchar *)({address}), {k}, "
                f"({c_type(real, count)})({', '.join(parts[k : k + count])}));"
                for k in range(0, 2 * lanes, count)
            )
        elif lanes == 1:
            body = f"*({address}) = v;"
        elif aligned:
            words = self._words(dtype, lanes)
            body = f"*(global {words} *)({address}) = as_{words}(v);"
        else:
            body = f"vstore{lanes}(v, 0, {address});"
        name = f"store_{dtype.name}x{lanes}{'_aligned' * aligned}"
        return self.function("void", name, f"global uchar *p, index_t i, {vector} v", body)

    def argument(self, dtype: DType) -> str:
        """scalar argument(kernel parameter): complex ones arrive as two-element vectors."""
        if dtype.kind != "c":
            return ""
        scalar = self.type(dtype)
        body = f"{scalar} z = {{v.x, v.y}}; return z;"
        return self.function(scalar, f"argument_{scalar}", f"{memory_type(dtype)} v", body)
