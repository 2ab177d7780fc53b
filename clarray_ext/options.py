"""Options scoped to a thread or task."""

from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Real
from typing import Any

# Each activation's parameters, with their defaults.
ACTIVATION_DEFAULTS: dict[str, dict[str, float]] = {
    "identity": {},
    "linear": {"a": 1, "b": 0},
    "relu": {},
    "relu6": {},
    "bounded_relu": {"a": 6},
    "lu_bounded_relu": {"a": 1, "b": -1},
    "leaky_relu": {"a": 0.01},
    "elu": {"a": 1},
    "logistic": {},
    "tanh": {"a": 1, "b": 1},
    "soft_relu": {},
    "swish": {"a": 1},
    "hard_swish": {},
    "gelu": {},
    "abs": {},
    "square": {},
    "sqrt": {},
}


@dataclass(frozen=True)
class Activation:
    """An activation function by name, with its parameters `a` and `b` where it has them."""

    name: str
    a: float | None = None
    b: float | None = None

    def __post_init__(self) -> None:
        if self.name not in ACTIVATION_DEFAULTS:
            known = ", ".join(ACTIVATION_DEFAULTS)
            raise ValueError(f"unknown activation {self.name!r}: choose from {known}")
        defaults = ACTIVATION_DEFAULTS[self.name]
        for parameter in "ab":
            value = getattr(self, parameter)
            if value is None:
                object.__setattr__(self, parameter, defaults.get(parameter))
            elif parameter not in defaults:
                raise TypeError(f"activation {self.name!r} has no parameter {parameter!r}")
            elif not isinstance(value, Real):
                raise TypeError(f"activation parameter {parameter!r} must be a real number, not {value!r}")

    @property
    def parameters(self) -> tuple[float, ...]:
        return tuple(value for value in (self.a, self.b) if value is not None)


@dataclass(frozen=True, slots=True, eq=False)
class Options:
    saturate: bool = False
    activation: Activation | None = None
    fallback: str = "warn"
    downloads: str = "allow"
    fuse: bool = True
    max_fused_ops: int = 64
    outer: "Options | None" = None  # what applies again after the `with` block
    # Derived once, because every operation reads them.
    plain: bool = field(init=False)
    graph_limit: int = field(init=False)

    def __post_init__(self) -> None:
        for name in ("saturate", "fuse"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if self.fallback not in ("warn", "raise", "ignore"):
            raise ValueError(f"fallback must be 'warn', 'raise' or 'ignore', not {self.fallback!r}")
        if self.downloads not in ("allow", "warn", "raise"):
            raise ValueError(f"downloads must be 'allow', 'warn' or 'raise', not {self.downloads!r}")
        if not isinstance(self.max_fused_ops, int) or not 1 <= self.max_fused_ops <= 128:
            raise ValueError(f"max_fused_ops must be an integer from 1 to 128, not {self.max_fused_ops!r}")
        if isinstance(self.activation, str):
            object.__setattr__(self, "activation", Activation(self.activation))
        if not isinstance(self.activation, Activation | None):
            raise TypeError(f"activation must be a name or an Activation, not {self.activation!r}")
        object.__setattr__(self, "plain", not self.saturate and self.activation is None)
        object.__setattr__(self, "graph_limit", self.max_fused_ops if self.fuse else 1)


_DEFAULT = Options()
_current = ContextVar("clarray_ext.options", default=_DEFAULT)
current_options = _current.get


class options:
    """Change options for a `with` block, in this thread or task only.

    saturate, activation: apply to the arithmetic operations that are called in the block.
    fallback: "warn" (default), "raise" or "ignore" when a function has to run on the host.
    downloads: "allow" (default), "warn" or "raise" when other code converts an array to NumPy implicitly.
    fuse: False launches one kernel per operation, at the call.
    max_fused_ops: how many operations an expression may gather before part of it is computed.
    """

    __slots__ = ("_changes",)

    def __init__(self, **changes: Any) -> None:
        self._changes = changes

    def __enter__(self) -> None:
        _current.set(_changed(_current.get(), **self._changes))

    def __exit__(self, *exception: object) -> None:
        _current.set(_current.get().outer or _DEFAULT)


@lru_cache(256, typed=True)
def _changed(outer: Options, **changes: Any) -> Options:
    known = ("saturate", "activation", "fallback", "downloads", "fuse", "max_fused_ops")
    for name in changes:
        if name not in known:
            raise TypeError(f"unknown option {name!r}: choose from {', '.join(known)}")
    return replace(outer, outer=outer, **changes)
