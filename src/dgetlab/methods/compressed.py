"""Methods that send compressed differences from a public copy that the neighbours hold."""

import numpy as np

from dgetlab.core.arrays import Floats, Integers
from dgetlab.methods.base import AnyNetwork, Count, Iterates, Proportion, ResolvedSettings, Step, method
from dgetlab.methods.needs import FIXED_SYMMETRIC
from dgetlab.methods.proximal import bind_prox
from dgetlab.network.compressors import CompressorSetting
lazy from dgetlab.network.channel import Channel
lazy from dgetlab.problem.oracle import Oracle


@method
class _CompressedMethod:
    step: Step
    batch: Count = 64
    compressor: CompressorSetting = None
    mixing: Proportion | None = None
    needs = FIXED_SYMMETRIC

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        return {"mixing": self.get_consensus_step(feature_count)}

    def get_consensus_step(self, feature_count: int) -> float:
        return self.mixing or (self.compressor.omega(feature_count) if self.compressor else 1.0)


class _PublicCopy:
    """The public copy h of a vector as `value`, and (W − I)h as `disagreement`. Only messages update them."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.value = np.zeros(shape)
        self.disagreement = np.zeros(shape)

    def add_message(self, message: Floats, mixed_message: Floats) -> None:
        self.value += message
        self.disagreement += mixed_message - message


@method(display_name="CHOCO-SGD", sort_key=220)
class ChocoSGD(_CompressedMethod):
    """h⁰ = 0; z = x − α g; h⁺ = h + Q(z − h); x⁺ = z + c(W − I)h⁺ (Koloskova, Stich and Jaggi, 2019).

    c is `mixing`, by default the compressor's ω. It gossips after compressing, as the library nda does. The
    authors' code for convex problems gossips before.
    """

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        c = self.get_consensus_step(x.shape[2])
        h = _PublicCopy(x.shape)
        while True:
            z = x - self.step * oracle.sampled(x, self.batch)
            h.add_message(*network.send(z - h.value, self.compressor, increments=True))
            x = z + c * h.disagreement
            yield x


@method(sort_key=230)
class BEER(_CompressedMethod):
    """x⁺ = prox(x + c(W − I)h − α y); y⁺ = y + c(W − I)e + g⁺ − g (Zhao, Li, Li, Richtárik and Chi, 2022).

    h⁺ = h + Q(x⁺ − h) and e⁺ = e + Q(y⁺ − e) start at 0 and share a round, so x^T takes T − 1 rounds.
    c is `mixing`, by default the compressor's ω. As in the authors' code, y⁰ = g⁰ is a full gradient, unless
    `first_batch` is given.
    """

    first_batch: Count | None = None
    is_proximal = True

    def resolve_settings(self, sizes: Integers, feature_count: int, network: AnyNetwork) -> ResolvedSettings:
        return super().resolve_settings(sizes, feature_count, network) | {
            "first_batch": self.first_batch or "full"
        }

    def iterate(self, x: Floats, oracle: Oracle, network: Channel) -> Iterates:
        c = self.get_consensus_step(x.shape[2])
        h = _PublicCopy(x.shape)
        e = _PublicCopy(x.shape)
        prox = bind_prox(oracle, self.step)
        y = g = oracle.sampled(x, self.first_batch) if self.first_batch else oracle.full(x)
        while True:
            x = prox(x + c * h.disagreement - self.step * y)
            yield x
            previous_g = g
            g = oracle.sampled(x, self.batch)
            y = y + c * e.disagreement + g - previous_g
            x_messages, y_messages = network.send(
                (x - h.value, y - e.value), self.compressor, increments=True
            )
            h.add_message(*x_messages)
            e.add_message(*y_messages)
