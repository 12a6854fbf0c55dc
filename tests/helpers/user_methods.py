"""Build user-defined methods, and compare their traces."""

from dataclasses import dataclass
from itertools import count

import pandas as pd


def make_method_class(update):
    """Return a method class whose iteration t is x = update(x, g, t, oracle, network), where g is step · gradient."""

    @dataclass(frozen=True)
    class UserMethod:
        step: float = 0.1

        def iterate(self, x, oracle, network):
            for t in count(1):
                x = update(x, self.step * oracle.sampled(x, 2), t, oracle, network)
                yield x

    return UserMethod


def make_method(update):
    return make_method_class(update)()


def average_nodes(x):
    """Return the mean over the nodes in every row, without using the network."""
    return x.mean(axis=1, keepdims=True) + 0 * x


def assert_traces_equal(actual, expected):
    pd.testing.assert_frame_equal(
        actual.reset_index(drop=True), expected.reset_index(drop=True), check_exact=True
    )
