import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import clarray_ext as cx
from tests.support import random_array


def thumbnail(array):
    found = re.search(r'base64,([^"]*)"', array._repr_html_())
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(found[1])))) if found else None


def test_an_array_shows_its_facts_and_edges_without_a_large_download(context):
    x = cx.arange(4_000_000, dtype="i4").reshape(2000, 2000)
    with cx.profile() as p:
        html = x._repr_html_()
    for part in ("(2000, 2000)", "int32", "16 MB", context.device.name, "3999999", "<img"):
        assert part in html
    assert sum(event.nbytes for event in p.transfers) < 150_000


@pytest.mark.parametrize("shape", [(), (0,), (0, 40, 3), (3, 0, 2, 2), (5, 5), (2,) * 16, (64, 64, 5)])
def test_other_shapes_have_no_thumbnail(shape):
    html = cx.zeros(shape, "f4")._repr_html_()
    assert "<img" not in html and str(shape) in html and len(html) < 2000


def test_a_long_strip_has_a_small_thumbnail():
    assert thumbnail(cx.zeros((40, 100_000), "u1")).shape == (40, 192, 4)


def test_a_thumbnail_samples_the_image(rng):
    image = random_array(rng, (300, 380, 3), "u1")
    x = cx.asarray(image)
    for form in (x, x.transpose(2, 0, 1), x / np.float32(255)):
        np.testing.assert_array_equal(thumbnail(form)[..., :3], image[::2, ::2])


def test_a_matrix_is_stretched_over_its_finite_range():
    values = np.zeros((32, 32))
    values[0, :4] = -1.7e308, 1.7e308, np.nan, np.inf
    assert thumbnail(cx.asarray(values))[0, :5, 2:].tolist() == [
        [0, 255],
        [255, 255],
        [0, 0],
        [0, 0],
        [128, 255],
    ]
    for flat in (np.full((32, 32), np.nan), np.ones((32, 32), bool)):
        assert thumbnail(cx.asarray(flat)).shape == (32, 32, 4)


def test_a_profile_is_a_table_and_names_are_escaped(context):
    with cx.Context(replace(context.device, name="<b>old</b>")), cx.options(fallback="ignore"):
        with cx.profile() as p:
            x = (cx.arange(3, dtype="f4") * 2).wait()
            np.poly(x)
        assert "<b>old" not in x._repr_html_()
    p.events.append(replace(p.kernels[0], name="<script>"))
    html = p._repr_html_()
    for part in ("<table>", "GB/s", "multiply", "compile<", "fallbacks: 1", "numpy.poly", "&lt;script"):
        assert part in html


@pytest.mark.parametrize(
    ("scheme", "parameters", "words"),
    [
        ("qasymm8", {}, "qasymm8 per tensor &middot; 1.05 MB &middot; 4.0x"),
        ("qsymm8", {"axis": 0}, "qsymm8 per index of axis 0"),
        ("q4_0", {}, "q4_0 in blocks of 32 along axis 1 &middot; 590 kB &middot; 7.1x"),
    ],
)
def test_a_quantized_array_shows_its_scheme_without_being_expanded(scheme, parameters, words, rng):
    q = cx.quantize(random_array(rng, (1024, 1024), "f4"), scheme, **parameters).wait()
    with cx.profile() as p:
        html = q._repr_html_()
    assert words in html and "<img" in html and "[:5, :6]" in html
    assert sum(event.nbytes for event in p.allocations) < 150_000


@pytest.mark.parametrize("shape", [(), (3,), (9,), (0, 2, 2), (2, 2, 2)])
def test_small_quantized_arrays(shape):
    html = cx.QuantizedArray(np.full(shape, 3, "u1"), 0.5)._repr_html_()
    assert ("1.5" in html.partition("<pre")[2]) == (0 not in shape)
