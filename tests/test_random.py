import pickle

import numpy as np
import pytest
from scipy import stats

import clarray_ext as cx
from clarray_ext.random import subsets
from clarray_ext.random.stream import UP_TO
from tests.support import assert_same, masked_context

N = 20000


def philox(counter, key):
    """Philox4x32-10 in Python's integers."""
    (a, b, c, d), (low, high), word = counter, key, 2**32
    for _ in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = q // word ^ b ^ low, q % word, p // word ^ d ^ high, p % word
        low, high = (low + 0x9E3779B9) % word, (high + 0xBB67AE85) % word
    return a, b, c, d


def test_the_bits_are_philox():
    assert philox((0, 0, 0, 0), (0, 0)) == (
        0x6627E8D5,
        0xE169C58D,
        0xBC57AC4C,
        0x9B00DBD8,
    )  # the published answer
    stream = cx.random.default_rng(5)._stream
    stream.draws = 3 << 32 | 7
    blocks = [philox((i, 0, 7, 3), divmod(stream.key, 2**32)[::-1]) for i in range(37)]
    assert stream.draw(UP_TO, (37,), 2**64 - 1).tolist() == [a << 32 | b for a, b, _, _ in blocks]


def test_values_depend_on_neither_launch_size_nor_fusion():
    def draw(size):
        return cx.random.default_rng(1).random(size, "f4")

    whole = draw(1001).get()
    assert_same(draw(17), whole[:17])
    assert_same(draw((7, 143)).T[::2] * 2, whole.reshape(7, 143).T[::2] * 2)
    with masked_context(is_cpu=False, max_group_size=64):
        assert_same(draw(1001), whole)


@pytest.mark.parametrize(
    ("name", "arguments", "reference"),
    [
        ("random", {"dtype": "f4"}, stats.uniform()),
        ("uniform", {"low": -1, "high": 3}, stats.uniform(-1, 4)),
        ("standard_normal", {"dtype": "f4"}, stats.norm()),
        ("normal", {"loc": 2, "scale": 3}, stats.norm(2, 3)),
        ("lognormal", {"sigma": 0.5}, stats.lognorm(0.5)),
        ("standard_exponential", {"dtype": "f4"}, stats.expon()),
        ("exponential", {"scale": 2}, stats.expon(0, 2)),
        ("laplace", {"loc": 1}, stats.laplace(1)),
    ],
)
def test_distributions(name, arguments, reference):
    draw = getattr(cx.random.default_rng(2), name)
    first, second = draw(size=N, **arguments).get(), draw(size=N, **arguments).get()
    assert first.dtype == arguments.get("dtype", "f8")
    assert stats.kstest(first, reference.cdf).pvalue > 1e-3
    assert (
        abs(np.corrcoef(first, second)[0, 1]) < 0.03 and abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.03
    )


def test_integers():
    rng = cx.random.default_rng(3)
    values = rng.integers(-3, 4, N, "i1").get()
    assert values.dtype == "i1" and (values.min(), values.max()) == (-3, 3)
    assert stats.chisquare(np.bincount(values + 3)).pvalue > 1e-3
    wide = rng.integers(-(2**63), 2**62, N).get()  # a remainder would favour the lowest third
    assert stats.kstest(wide / 2**62, stats.uniform(-2, 3).cdf).pvalue > 1e-3
    assert rng.integers(255, 255, 3, "u1", endpoint=True).tolist() == [255] * 3
    assert rng.integers([0, 10], [2, 13], (500, 2)).max(0).tolist() == [1, 12]
    assert set(rng.integers(2, size=99, dtype=bool).tolist()) == {False, True}


def test_sampling():
    rng, x = cx.random.default_rng(4), cx.arange(50)
    rng.shuffle(x)
    assert sorted(x.tolist()) == list(range(50)) != x.tolist()
    assert sorted(rng.permutation(50).tolist()) == list(range(50))
    assert len(set(rng.choice(x, 40, replace=False).tolist())) == 40
    assert set(rng.choice(4, 2, False, [0.5, 0, 0.5, 0]).tolist()) == {0, 2}
    counts = np.bincount(rng.choice(3, N, p=[0.2, 0.3, 0.5]).get())
    assert stats.chisquare(counts, N * np.array([0.2, 0.3, 0.5])).pvalue > 1e-3


@pytest.mark.parametrize(
    "call",
    [
        lambda rng: rng.random(-1),
        lambda rng: rng.random(3, "i4"),
        lambda rng: rng.normal(0, -1),
        lambda rng: rng.normal([0, 1], 1, 3),
        lambda rng: rng.uniform(0, np.inf),
        lambda rng: rng.integers(3, 3),
        lambda rng: rng.integers(257, dtype="u1"),
        lambda rng: rng.choice(3, 4, False),
        lambda rng: rng.choice(2, p=[0.5, 0.6]),
        lambda rng: rng.rand(3),
    ],
)
def test_errors_are_numpys(call):
    with pytest.raises(Exception) as expected:
        call(np.random.default_rng(0))
    with pytest.raises(expected.type):
        call(cx.random.default_rng(0))


def test_generators_spawn_pickle_and_fill():
    rng = cx.random.default_rng([1, 2])
    twin, out = pickle.loads(pickle.dumps(rng)), cx.empty(5)
    assert rng.random(out=out) is out and out.tolist() == twin.random(5).tolist()
    assert len({child.random() for child in rng.spawn(3)}) == 3
    assert cx.random.default_rng(rng) is rng and type(rng.normal()) is float


def test_the_legacy_functions():
    from clarray_ext.random import rand, seed

    seed(7)
    first = rand(2, 3).get()
    seed(7)
    state = cx.random.get_state()
    assert_same(rand(2, 3), first)
    cx.random.set_state(state)
    assert_same(cx.random.random_sample((2, 3)), first)
    assert cx.random.randn(4).shape == (4,) and type(cx.random.randint(5)) is int
    assert_same(cx.random.RandomState(7).rand(2, 3), first)


def test_other_distributions_fall_back_repeatably():
    with cx.options(fallback="ignore"):
        one, other = (cx.random.default_rng(1).multivariate_hypergeometric([5, 6], 3, 9) for _ in range(2))
        assert_same(one, other.get())
        assert cx.random.default_rng(1).choice(["a", "a"]) == "a"
    with cx.options(fallback="raise"), pytest.raises(TypeError, match=r"numpy\.random\.tomaxint"):
        cx.random.RandomState(0).tomaxint(9)


@pytest.mark.parametrize("count", [2**31 + 1, 2**32 - 1, 2**63 - 1])
def test_a_few_of_a_huge_population(count):
    picks = cx.random.default_rng(0).choice(count, (100, 20), replace=False).get()
    assert picks.shape == (100, 20) and picks.dtype == np.int64 and len(np.unique(picks)) == picks.size
    assert stats.kstest(picks.ravel() / count, "uniform").pvalue > 1e-3
    assert cx.random.RandomState(0).choice(count, 0, replace=False).shape == (0,)
    assert cx.random.default_rng(0).choice(cx.broadcast_to(cx.int8(7), 2**40), replace=False).item() == 7


def test_sampling_in_pieces_gives_the_start_of_the_permutation(monkeypatch):
    monkeypatch.setattr(subsets, "PIECE", 300)
    whole, in_pieces = cx.random.default_rng(5), cx.random.default_rng(5)
    for wanted in (0, 7, 250):
        assert_same(in_pieces.choice(1000, wanted, replace=False), whole.permutation(1000)[:wanted].get())


def test_repeated_draws_are_replaced(monkeypatch):
    monkeypatch.setattr(subsets, "PIECE", 0)
    monkeypatch.setattr(subsets, "MOST_KEYS", 0)
    picks = cx.random.default_rng(5).choice(1000, 250, replace=False).tolist()
    assert len(set(picks)) == len(picks) == 250 and picks != sorted(picks)
