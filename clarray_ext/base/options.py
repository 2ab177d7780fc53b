"""Options scoped to a thread or task."""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy._core.umath import _extobj_contextvar

from .scopes import enter, exit_method

MAX_FUSED_OPS = 512
LOOP_OPS = 64  # from this size on, a graph is looked at for the state of a loop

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
    max_fused_ops: int = MAX_FUSED_OPS
    outer: "Options | None" = None  # what applies again after the `with` block
    # Derived once, because every operation reads them.
    plain: bool = field(init=False)
    graph_limit: int = field(init=False)
    review_from: int = field(init=False)
    direct_under: Any = field(init=False, default=None, repr=False)  # see `is_direct`

    def __post_init__(self) -> None:
        for name in ("saturate", "fuse"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if self.fallback not in ("warn", "raise", "ignore"):
            raise ValueError(f"fallback must be 'warn', 'raise' or 'ignore', not {self.fallback!r}")
        if self.downloads not in ("allow", "warn", "raise"):
            raise ValueError(f"downloads must be 'allow', 'warn' or 'raise', not {self.downloads!r}")
        if not isinstance(self.max_fused_ops, int) or not 1 <= self.max_fused_ops <= MAX_FUSED_OPS:
            raise ValueError(
                f"max_fused_ops must be an integer from 1 to {MAX_FUSED_OPS}, not {self.max_fused_ops!r}"
            )
        if isinstance(self.activation, str):
            object.__setattr__(self, "activation", Activation(self.activation))
        if not isinstance(self.activation, Activation | None):
            raise TypeError(f"activation must be a name or an Activation, not {self.activation!r}")
        object.__setattr__(self, "plain", not self.saturate and self.activation is None)
        object.__setattr__(self, "graph_limit", self.max_fused_ops if self.fuse else 1)
        object.__setattr__(self, "review_from", min(self.graph_limit, LOOP_OPS - 1))


_DEFAULT = Options()
_current = ContextVar("clarray_ext.options", default=_DEFAULT)
current_options = _current.get
current_errstate = _extobj_contextvar.get  # `np.geterr` takes as long as recording an operation


def checks_floats() -> bool:
    """Whether `np.errstate` asks for more than NumPy's default warnings, which we do not give."""
    return not is_direct() and not _only_warns()


def _only_warns() -> bool:
    return {*np.geterr().values()} <= {"ignore", "warn"}


def is_direct() -> bool:
    """Whether operations only compute: no saturation, no activation, and no check of floats.

    Hot paths first try `current_options().direct_under is current_errstate()`, which this keeps true.
    """
    options, errstate = current_options(), current_errstate()
    if options.direct_under is not errstate and options.plain and _only_warns():
        object.__setattr__(options, "direct_under", errstate)
        return True
    return options.direct_under is errstate


def call_with(changes: dict[str, Any], function: Callable[..., Any], *args: Any) -> Any:
    """Call under other options and with floats unchecked. Not even an interrupt can leave that in force."""

    def call() -> Any:
        np.seterr(all="ignore")
        with options(**changes):
            return function(*args)

    return copy_context().run(call)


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
        # A device scalar must not become the key of a cache.
        self._changes = {name: v.item() if hasattr(v, "item") else v for name, v in changes.items()}

    def __enter__(self) -> None:
        enter(_current, _changed(_current.get(), **self._changes))

    __exit__ = exit_method(_current)


@lru_cache(256, typed=True)
def _changed(outer: Options, **changes: Any) -> Options:
    known = ("saturate", "activation", "fallback", "downloads", "fuse", "max_fused_ops")
    for name in changes:
        if name not in known:
            raise TypeError(f"unknown option {name!r}: choose from {', '.join(known)}")
    return replace(outer, outer=outer, **changes)
