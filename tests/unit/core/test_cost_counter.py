"""The cost counter and the run control, without a simulation."""

from concurrent.futures import CancelledError

import pytest

from dgetlab.core.control import CallLimitExceeded, MemoryBudgetExceeded, RunControl
from dgetlab.core.costs import COSTS, CostCounter


@pytest.mark.parametrize("name", COSTS)
def test_every_registered_cost_starts_at_zero(name):
    assert getattr(CostCounter(), name) == 0


def test_charging_an_unregistered_cost_raises():
    with pytest.raises(AttributeError, match="unregistered"):
        CostCounter().unregistered = 1


def test_call_above_the_limit_raises():
    control = RunControl(max_call_count=2)
    control.count_call()
    control.count_call()
    with pytest.raises(CallLimitExceeded):
        control.count_call()


def test_call_after_cancellation_raises():
    control = RunControl()
    control.cancelled.is_set = True
    with pytest.raises(CancelledError):
        control.count_call()


def test_allocation_above_the_limit_reports_its_size():
    control = RunControl(max_elements_per_lane=10)
    control.check_allocation(10)
    with pytest.raises(MemoryBudgetExceeded) as error:
        control.check_allocation(11)
    assert error.value.element_count == 11
