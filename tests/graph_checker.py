"""What makes a graph legal. The tests check every graph that is about to be planned."""

import numpy as np

from clarray_ext.base.tracing import peek
from clarray_ext.codegen import plans
from clarray_ext.codegen.form import ELEMENTWISE, INDEX, OPAQUE, VIEW
from clarray_ext.graph import launcher, write


def _plain(numbers):
    return tuple(map(peek, numbers))


def _check_view(node):
    (base,), layout = node.sources, node.layout
    assert base.form is None or base.form.kind != VIEW, "a view of a view"
    if peek(layout.size):
        reach = [(n - 1) * step for n, step in zip(_plain(layout.shape), _plain(layout.strides), strict=True)]
        low, high = (peek(node.scalars[0]) + sum(pick(r, 0) for r in reach) for pick in (min, max))
        assert low >= 0 and (high + 1) * layout.dtype.itemsize <= peek(base.layout.nbytes), (
            "a view past its base"
        )


def check(node):
    form = node.form
    assert (form is None) != (node.buffer is None), "both pending and computed, or neither"
    assert form is not None or not (node.sources or node.scalars), "a buffer that keeps its sources"
    for source in node.sources:
        assert source.context is node.context, "two contexts"
        assert (source.form is not None and not source.bit) or node.members & source.bit, (
            "a write would miss it"
        )
        assert node.users is None or source.users is not None, "linked, but not all the way down"
    if form is None or form.kind in (OPAQUE, INDEX):
        return
    if form.kind == VIEW:
        return _check_view(node)
    assert node.dtype == form.op.result, "a result of another dtype"
    assert [source.dtype for source in node.sources] == [d for d in form.operands if d is not None]
    assert len(node.scalars) == len(form.converters)
    if form.kind == ELEMENTWISE:
        shapes = [_plain(s.shape) for k, s in enumerate(node.sources) if k not in form.pointed]
        assert np.broadcast_shapes(_plain(node.shape), *shapes) == _plain(node.shape), "an operand too large"


def install(patch):
    def checked_bind(context, skeleton, settings, roots):
        for node in plans.upstream(roots):
            check(node)
        return plans.bind(context, skeleton, settings, roots)

    for module in (launcher, write):
        patch.setattr(module, "bind", checked_bind)
