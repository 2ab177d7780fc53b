"""Writes a loader's C functions."""

from collections.abc import Callable

from ..base.dtypes import UINT16, c_type, is_narrow, memory_type
from .casts import to_bits_op
from .loader import ALIGNED, REVERSED, SAME, STRIDED, Structure, Walk
from .lowering import LOAD, POINTER, SCALAR, VECTOR, Step
from .op import Op
from .source import Source


def emit_loader(source: Source, structure: Structure) -> None:
    emitter = _Emitter(source, structure)
    emitter.load_function()
    for number, walk in enumerate(structure.stores):
        emitter.store_function(number, walk)
    if structure.stores:
        emitter.lead_function()
    if structure.has_address:
        emitter.address_function()


def _sum(terms: list[str]) -> str:
    return " + ".join(terms) or "0"


def _products(coordinates: list[str], strides: tuple[str, ...]) -> list[str]:
    pairs = zip(coordinates, strides, strict=True)
    return [name if stride == "1" else f"{name} * {stride}" for name, stride in pairs if stride != "0"]


def _block(head: str, lines: list[str]) -> list[str]:
    return [head + " {", *(f"    {line}" for line in lines), "}"]


class _Emitter:
    def __init__(self, source: Source, structure: Structure) -> None:
        self.source, self.structure = source, structure
        self.name, self.lanes, self.channels = structure.name, structure.lanes, structure.channels
        self.last = len(structure.ranks) - 1
        self.indices = [f"i{group}" for group in range(len(structure.ranks))]
        self.axes = [[f"c{g}_{axis}" for axis in range(rank)] for g, rank in enumerate(structure.ranks)]

    def _define(self, result: str, suffix: str, parameters: list[str], lines: list[str]) -> None:
        name = f"{self.name}_{suffix}"
        self.source.function(result, f"{name}_", ", ".join(["PARAMETERS", *parameters]), "\n".join(lines))
        names = [parameter.split()[-1] for parameter in parameters]
        self.source.add(f"#define {name}({', '.join(names)}) {name}_({', '.join(['ARGUMENTS', *names])})")

    def _index_parameters(self, count: int | None = None) -> list[str]:
        return [f"index_t {index}" for index in self.indices[:count]]

    def _extent(self, group: int, axis: int) -> str:
        is_last = group == self.last and axis == len(self.axes[group]) - 1
        return str(self.channels) if is_last and self.channels else f"{self.name}_n{group}_{axis}"

    def _split(self, group: int) -> list[str]:
        """Statements that turn a group's flat index into a coordinate for each merged axis."""
        axes, index = self.axes[group], self.indices[group]
        lines = [f"index_t {axes[-1]} = {index};"] if axes else []
        for axis in range(len(axes) - 1, 0, -1):
            extent, outer, inner = self._extent(group, axis), axes[axis - 1], axes[axis]
            lines.append(f"index_t {outer} = (uindex_t){inner} / {extent}; {inner} -= {outer} * {extent};")
        return lines

    def _outer_lines(self) -> list[str]:
        return [line for group in range(self.last) for line in self._split(group)]

    def _row_start(self, walk: Walk) -> str:
        outer = [axis for axes in self.axes[:-1] for axis in axes]
        return _sum([*walk.offsets, *_products(outer, walk.outer)])

    def _element(self, walk: Walk, row: str, index: str) -> str:
        return _sum([row, *_products([index] if len(walk.inner) == 1 else self.axes[-1], walk.inner)])

    def _either_way(self, even: bool, whole: list[str], before: list[str], each: list[str]) -> list[str]:
        """Whole vectors where the lanes lie evenly, else one lane at a time, at the index `at`.

        An access that is not `even` across the last group's axes also breaks at the end of each row. With
        channels, a row is the last two axes, and `whole` has to come from `_by_channel`.
        """
        if self.lanes == 1:
            return [*([] if even else self._split(self.last)), *whole]
        index, length, axes = self.indices[-1], f"{self.name}_length", self.axes[-1]
        each = [
            f"index_t at = clamp({index} + lane, (index_t)0, {length} - 1);",
            f"bool inside = at == {index} + lane;",
            *each,
        ]
        lines, condition = [], "full"
        if not even:
            extents = [self._extent(self.last, axis) for axis in range(len(axes))]
            lines = self._split(self.last)
            if not self.channels:
                condition += f" && {axes[-1]} + {self.lanes} <= {extents[-1]}"
            elif len(axes) > 2:
                condition += (
                    f" && {axes[-2]} + ({axes[-1]} + {self.lanes - 1}) / {self.channels} < {extents[-2]}"
                )
            each.append(f"index_t carry = at + 1 < {length};")
            for axis, extent in reversed(list(zip(axes, extents, strict=True))[1:]):
                each.append(f"{axis} += carry; carry = {axis} == {extent}; {axis} = carry ? 0 : {axis};")
            each.append(f"{axes[0]} += carry;")
        by_lane = [*before, *_block(f"EACH_LANE({self.lanes})", each)]
        return [*lines, *_block(f"if ({condition})", whole), *_block("else", by_lane)]

    def _by_channel(self, statements: Callable[[int], list[str]]) -> list[str]:
        """A case for each channel that a vector can start at. In each, the lanes lie at constant places."""
        cases = [_block(f"case {first}:", [*statements(first), "break;"]) for first in range(self.channels)]
        cases[-1][0] = "default: {"
        return _block(f"switch ({self.axes[-1][-1]})", [line for case in cases for line in case])

    def _lane_offsets(self, walk: Walk, first: int) -> list[int | str]:
        """From the first pixel's channel 0, for a vector that starts at its channel `first`."""
        places = [divmod(first + lane, self.channels) for lane in range(self.lanes)]
        pixel_step, channel_step = walk.inner[-2:]
        if all(step.lstrip("-").isdigit() for step in walk.inner[-2:]):
            return [pixel * int(pixel_step) + channel * int(channel_step) for pixel, channel in places]
        return [f"{pixel} * {pixel_step} + {channel} * {channel_step}" for pixel, channel in places]

    def _pixel(self, walk: Walk, row: str) -> str:
        return _sum([row, *_products(self.axes[-1][:-1], walk.inner[:-1])])

    # Loading

    def load_function(self) -> None:
        source, structure = self.source, self.structure
        lines = self._outer_lines()
        for k, walk in enumerate(structure.loads):
            lines.append(
                f"index_t row{k} = {self._row_start(walk)}; {source.type(walk.dtype, self.lanes)} m{k};"
            )
        lines += self._loads([k for k, walk in enumerate(structure.loads) if len(walk.inner) == 1], True)
        lines += self._loads([k for k, walk in enumerate(structure.loads) if len(walk.inner) > 1], False)
        lines += [self._statement(f"v{number}", step) for number, step in enumerate(structure.steps)]
        types = [source.type(structure.steps[step].dtype, self.lanes) for step in structure.results]
        members = " ".join(f"{vector} v{number};" for number, vector in enumerate(types))
        source.add(f"typedef struct {{ {members} }} {self.name}_values;")
        values = ", ".join(f"v{step}" for step in structure.results)
        lines += [f"{self.name}_values values = {{{values}}};", "return values;"]
        self._define(f"{self.name}_values", "load", [*self._index_parameters(), "bool full"], lines)

    def address_function(self) -> None:
        lines, walks = ["return 0;"], self.structure.loads
        if walks and walks[0].buffer:
            element = self._element(walks[0], self._row_start(walks[0]), self.indices[-1])
            lines = [
                *self._outer_lines(),
                *self._split(self.last),
                f"return {walks[0].buffer} + (long)({element}) * {walks[0].dtype.itemsize};",
            ]
        self._define("global const uchar *", "address", self._index_parameters(), lines)

    def _loads(self, numbers: list[int], even: bool) -> list[str]:
        """All loads share one branch, so that a GPU has them in flight together."""
        always, whole, before, each, after = [], [], [], [], []
        for k in numbers:
            walk = self.structure.loads[k]
            vector = f"m{k} = {self._read_vector(walk, self._element(walk, f'row{k}', self.indices[-1]))};"
            if even and walk.mode == SAME:
                always.append(vector)
                continue
            if even and walk.buffer is None:
                always.append(f"m{k} = {self._count(walk, f'row{k}')};")
                continue
            whole.append(vector)
            before.append(f"{self.source.type(walk.dtype)} lanes{k}[{self.lanes}];")
            each.append(f"lanes{k}[lane] = {self._read(walk, self._element(walk, f'row{k}', 'at'))};")
            after.append(f"m{k} = {self.source.pack(walk.dtype, self.lanes)}(lanes{k});")
        if not whole:
            return always
        if self.channels and not even:
            whole = self._by_channel(lambda first: [self._read_channels(k, first) for k in numbers])
        lines = self._either_way(even, whole, before, each)
        if self.lanes > 1:
            lines[-1:-1] = [f"    {line}" for line in after]
        return always + lines

    def _read_channels(self, k: int, first: int) -> str:
        """If the lanes lie close together, two loads fetch them all, and the compiler makes one shuffle."""
        source, walk, lanes = self.source, self.structure.loads[k], self.lanes
        pixel, offsets = self._pixel(walk, f"row{k}"), self._lane_offsets(walk, first)
        join, known = source.join(walk.dtype, lanes), [n for n in offsets if isinstance(n, int)]
        if walk.buffer is None:
            steps = ", ".join(f"({c_type(walk.dtype)})({offset})" for offset in offsets)
            return f"m{k} = {self._read(walk, pixel)} + {join}({steps});"
        if not known or not lanes <= max(known) + 1 - min(known) <= 2 * lanes:
            return (
                f"m{k} = {join}({', '.join(self._read(walk, f'{pixel} + {offset}') for offset in offsets)});"
            )
        low, high = min(known), max(known) + 1 - lanes
        load, unpack = source.load(walk.dtype, lanes), source.unpack(walk.dtype, lanes)
        picks = ", ".join(f"low{k}[{n - low}]" if n < low + lanes else f"high{k}[{n - high}]" for n in known)
        return (
            f"{source.type(walk.dtype)} low{k}[{lanes}], high{k}[{lanes}]; "
            f"{unpack}({load}({walk.buffer}, {pixel} + {low}), low{k}); "
            f"{unpack}({load}({walk.buffer}, {pixel} + {high}), high{k}); m{k} = {join}({picks});"
        )

    def _count(self, walk: Walk, row: str) -> str:
        """An index operand, with no branch, so that what depends on it alone can leave a loop over rows."""
        scalar, vector = c_type(walk.dtype), c_type(walk.dtype, self.lanes)
        at = f"({scalar}){self.indices[-1]} + ({vector})({', '.join(map(str, range(self.lanes)))})"
        if walk.mode != ALIGNED:
            at = f"clamp({at}, ({vector})0, ({vector})({self.name}_length - 1))"
        return f"({scalar}){row} + ({at}) * ({scalar}){walk.inner[0]}"

    def _read(self, walk: Walk, element: str) -> str:
        if walk.buffer is None:
            return f"({c_type(walk.dtype)})({element})"
        return f"{self.source.load(walk.dtype)}({walk.buffer}, {element})"

    def _read_vector(self, walk: Walk, element: str) -> str:
        source, dtype, lanes = self.source, walk.dtype, self.lanes
        if walk.mode == SAME:
            return f"{source.splat(dtype, lanes)}({self._read(walk, element)})"
        if walk.buffer is None or walk.mode == STRIDED:
            step = walk.inner[-1]
            reads = [self._read(walk, f"{element} + {lane} * {step}") for lane in range(lanes)]
            return f"{source.join(dtype, lanes)}({', '.join(reads)})"
        load = source.load(dtype, lanes, walk.mode == ALIGNED)
        if walk.mode == REVERSED:
            return f"{source.reverse(dtype, lanes)}({load}({walk.buffer}, {element} - {lanes - 1}))"
        return f"{load}({walk.buffer}, {element})"

    def _statement(self, name: str, step: Step) -> str:
        source = self.source
        vector = source.type(step.dtype, self.lanes)
        if isinstance(step.what, Op):
            return f"{vector} {name} = {self._call(step.what, step.operands)};"
        if step.what == LOAD:
            return f"{vector} {name} = m{step.operands[0]};"
        if step.what == VECTOR:
            return f"{vector} {name} = {step.operands[0]};"
        if step.what == POINTER:
            pointer, (buffer, shift) = f"global const {memory_type(step.dtype)} *", step.operands
            return f"{pointer}{name} = ({pointer}){buffer} + {shift or 0};"
        value = f"{source.argument(step.dtype)}({step.operands[0]})"
        if step.what == SCALAR:
            return f"{vector} {name} = {source.splat(step.dtype, self.lanes)}({value});"
        return f"{source.type(step.dtype)} {name} = {value};"

    def _call(self, op: Op, operands: tuple[int, ...]) -> str:
        steps = [self.structure.steps[operand] for operand in operands]
        walks = {
            n: self.structure.loads[step.operands[0]] for n, step in enumerate(steps) if step.what == LOAD
        }
        runs = tuple(n for n, walk in walks.items() if walk.buffer is None)
        if not op.run_code or any(walks[n].mode != ALIGNED for n in runs):
            runs = ()
        values = ", ".join(f"v{operand}{'.s0' * (n in runs)}" for n, operand in enumerate(operands))
        return f"{self.source.op(op, self.lanes, runs)}({values})"

    # Storing

    def store_function(self, number: int, walk: Walk) -> None:
        source, lanes, dtype = self.source, self.lanes, walk.dtype
        parameters = [*self._index_parameters(), "bool full", f"{source.type(dtype, lanes)} value"]
        lines = [*self._outer_lines(), f"index_t row = {self._row_start(walk)};"]
        value, element = "value", self._element(walk, "row", self.indices[-1])
        if is_narrow(dtype):
            lines.append(f"{c_type(UINT16, lanes)} bits = {source.op(to_bits_op(dtype), lanes)}(value);")
            value, dtype = "bits", UINT16
        unpack = [f"{source.type(dtype)} lanes[{lanes}]; {source.unpack(dtype, lanes)}({value}, lanes);"]
        write = source.store(dtype)
        if self.channels and len(walk.inner) > 1:

            def writes(first: int) -> list[str]:
                pixel, offsets = self._pixel(walk, "row"), self._lane_offsets(walk, first)
                return [f"{write}({walk.buffer}, {pixel} + {n}, lanes[{k}]);" for k, n in enumerate(offsets)]

            whole = [*unpack, *self._by_channel(writes)]
        elif walk.mode in (SAME, STRIDED):
            step = walk.inner[-1]
            each = f"UNROLL EACH({lanes}) {write}({walk.buffer}, {element} + lane * {step}, lanes[lane]);"
            whole = [*unpack, each]
        elif walk.mode == REVERSED:
            value = f"{source.reverse(dtype, lanes)}({value})"
            whole = [f"{source.store(dtype, lanes)}({walk.buffer}, {element} - {lanes - 1}, {value});"]
        else:
            whole = [
                f"{source.store(dtype, lanes, walk.mode == ALIGNED)}({walk.buffer}, {element}, {value});"
            ]
        single = f"if (inside) {write}({walk.buffer}, {self._element(walk, 'row', 'at')}, lanes[lane]);"
        lines += self._either_way(len(walk.inner) == 1, whole, unpack, [single])
        self._define("void", f"store{number}", parameters, lines)

    def lead_function(self) -> None:
        lines = ["return 0;"]
        if self.structure.has_lead:
            lines = [
                *self._outer_lines(),
                f"return ({self._row_start(self.structure.stores[0])}) & {self.lanes - 1};",
            ]
        self._define("index_t", "lead", self._index_parameters(-1), lines)
