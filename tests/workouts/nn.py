import numpy as np

from clarray_ext import nn


def run(rng):
    q, k, v = (rng.standard_normal(shape, "f4") for shape in ((2, 3, 6), (1, 150, 6), (1, 150, 5)))
    nn.attention(q, k, v, mask=np.arange(150) % 3 > 0, causal=True, length=140).get()
