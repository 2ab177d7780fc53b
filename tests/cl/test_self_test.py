"""A device is tested once, and skipped if it miscomputes."""

import re
from dataclasses import replace

import numpy as np
import pytest

import clarray_ext as cx
from clarray_ext import __main__ as command
from clarray_ext.api import self_test
from clarray_ext.cl import discovery, programs, verdicts


@pytest.fixture
def good(monkeypatch, tmp_path):
    """The only device, of which nothing is remembered."""
    device = replace(cx.devices()[0], fast_forms=frozenset())
    monkeypatch.setenv("CLARRAY_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("CLARRAY_DEVICE", raising=False)
    monkeypatch.setattr(verdicts, "_known", {})
    monkeypatch.setattr(discovery, "_candidates", lambda: (device,))
    return device


@pytest.fixture
def outcomes(monkeypatch):
    """What the next runs of the checks return or raise. Any further run is an error."""
    queue = []

    def first_mistake(device):
        if isinstance(outcome := queue.pop(0), BaseException):
            raise outcome
        return outcome

    monkeypatch.setattr(self_test, "first_mistake", first_mistake)
    return queue


def miscompiling(monkeypatch, good, change):
    """A device whose compiler changes the source first."""
    bad, build = replace(good, name="bad"), programs.build_kernel

    def build_kernel(context, device, source, *rest):
        return build(context, device, change(source) if device == bad else source, *rest)

    monkeypatch.setattr(programs, "build_kernel", build_kernel)
    monkeypatch.setattr(discovery, "_candidates", lambda: (bad, good))
    return bad


def test_a_device_that_cuts_loops_short_is_skipped(good, monkeypatch, capsys):
    def cut(source):
        return source.replace("i <= last;", "i <= last && i < 65536;")

    bad = miscompiling(monkeypatch, good, cut)
    with pytest.warns(RuntimeWarning, match="bad .* got a long loop wrong"):
        assert cx.Context().device == good
        assert command.main() == 0
    assert re.match(r"-: bad .*\n +does not work: it got a long loop wrong.*\n0: ", capsys.readouterr().out)
    assert cx.devices() == [good]
    monkeypatch.setattr(discovery, "_candidates", lambda: (bad,))
    with pytest.raises(cx.DeviceError, match="a long loop"):
        cx.Context()


@pytest.mark.parametrize("failure", ["it got a sum wrong", cx.BuildError("no such instruction")])
def test_fast_forms_that_fail_are_turned_off(good, outcomes, monkeypatch, capsys, failure):
    monkeypatch.setattr(
        discovery, "_candidates", lambda: (replace(good, fast_forms=frozenset({"subgroups"})),)
    )
    outcomes += [failure, None] * 2
    assert command.main() == 0 and "turned off" in capsys.readouterr().out
    verdicts._known.clear()
    assert cx.devices() == [good] and cx.Context().device == good


def test_fast_forms_can_be_turned_off(good, monkeypatch):
    monkeypatch.setenv("CLARRAY_FAST_FORMS", "0")
    assert not cx.Device.describe(good.handle).fast_forms


@pytest.mark.parametrize("name", self_test.CHECKS)
def test_one_wrong_element_fails_a_check(name, context, monkeypatch):
    download = cx.Context.download

    def flawed(*arguments):
        host = download(*arguments)
        host[-1] ^= 1
        return host

    monkeypatch.setattr(cx.Context, "download", flawed)
    monkeypatch.setattr(self_test, "CHECKS", {name: self_test.CHECKS[name]})
    assert f"it got {name} wrong" in self_test.first_mistake(context.device)


def test_the_callers_settings_do_not_reach_the_checks(context):
    with cx.options(activation="relu6", fuse=False), np.errstate(all="raise"), cx.profile() as p:
        assert self_test.first_mistake(context.device) is None
    assert not p.events and cx.current_context() is context


@pytest.mark.parametrize("outcome", [None, "it got a sum wrong"])
def test_a_verdict_is_kept_by_device_driver_and_version(outcome, good, outcomes, monkeypatch):
    outcomes += [outcome, "other driver", "other device", "other version"]
    for _ in range(2):
        verdicts._known.clear()  # as in a new process
        assert discovery.fault(good) == outcome
    assert discovery.fault(replace(good, driver="0")) == "other driver"
    assert discovery.fault(replace(good, name="other")) == "other device"
    verdicts._known.clear()
    monkeypatch.setattr(cx, "__version__", "99")
    assert discovery.fault(good) == "other version"


def test_errors_are_not_remembered(good, outcomes):
    outcomes += [
        KeyboardInterrupt(),
        MemoryError("full"),
        cx.DeviceError("reset"),
        cx.BuildError("no ld"),
        None,
    ]
    with pytest.raises(KeyboardInterrupt):
        discovery.fault(good)
    for cause in ("full", "reset", "no ld"):
        assert cause in discovery.fault(good)
    verdicts._known.clear()
    assert discovery.fault(good) is None


def test_the_command_tests_again_and_selection_follows(good, outcomes):
    outcomes += ["wrong", None]
    assert cx.devices() == []
    assert command.main() == 0
    verdicts._known.clear()
    assert cx.devices() == [good]


def test_the_command_has_a_status_for_no_device_at_all(good, outcomes, monkeypatch):
    outcomes += [MemoryError()] * 3 + [None, "wrong"]
    assert command.main() == 1
    monkeypatch.setenv("CLARRAY_DEVICE", "abacus")
    assert [command.main(), command.main()] == [1, command.NO_DEVICE_WORKS]
