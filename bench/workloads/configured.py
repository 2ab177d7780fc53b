"""Small arrays through `cx.configure`, against the peers' ordinary code."""

from functools import partial

import numpy as np

import clarray_ext as cx

from ..workload import uniform, workload
from .elementwise import clipped_ratio


def _configured(name, inputs, code):
    def configure(*arrays):
        return cx.configure(partial(code, np), *arrays), *arrays

    workload(
        f"{name}, configured",
        "configured",
        inputs,
        code,
        prepare={"clarray": configure},
        versions={"clarray": lambda xp, op, *arrays: op.run(*arrays)},
    )


def _standardise(xp, a):
    centred = a - a.mean()
    return centred / xp.sqrt((centred * centred).mean() + 1e-5)


_SMALL = uniform(2, shape=lambda n: 1024)

_configured("1024 elements, one operation", _SMALL, lambda xp, a, b: a / b)
_configured("1024 elements, six operations", _SMALL, lambda xp, a, b: ((a + b) * a - b) / (a + 2) * b)
_configured("1024 elements, clipped ratio", _SMALL, clipped_ratio)
_configured("1024 elements, standardise", uniform(1, shape=lambda n: 1024), _standardise)
