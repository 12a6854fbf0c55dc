"""The channel's fault stage: attacks, noise and delays, in this order, between a message and what is received."""

import copy
import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dgetlab.compiled.rng import RandomStreams
from dgetlab.core.arrays import Floats, Integers, Mask
from dgetlab.core.control import RunControl
from dgetlab.core.errors import InputError, get_source_location
from dgetlab.core.inspection import get_signature
from dgetlab.core.selection import Selection
from dgetlab.network.byzantine import ATTACKS, Attack, Mimic
from dgetlab.network.delays import DelayBuffers, IncrementHistory, MessageHistory
from dgetlab.network.lane_operator import NO_SENDER, LaneOperator
from dgetlab.network.topology import Network


class SentMessages(NamedTuple):
    """One array of a round as it is sent, of shape (lanes, nodes, width), and its history if there are delays."""

    current: Floats
    history: MessageHistory | None

    def connect(self, operator: LaneOperator, lanes: Integers | None, delays: int | Integers) -> LaneOperator:
        """Return `operator` of `lanes`, changed to receive these messages with the `delays` of its links."""
        if isinstance(self.history, IncrementHistory):
            has_sender = operator.senders >= 0
            increments = self.history.deliver_increments(lanes, operator.senders, delays, has_sender)
            link_indices = np.where(has_sender, np.arange(operator.link_count), NO_SENDER)
            return operator._replace(senders=link_indices, sources=increments)
        rows = self.history.rows if self.history else self.current
        row_offsets = self.history.get_row_offsets(delays) if self.history else 0
        return operator.with_sources(rows if lanes is None else rows[lanes], row_offsets)

    def receive_at_server(self, lanes: Integers | None, delays: int | Integers, node_mask: Mask) -> Floats:
        """Return what the server of each of `lanes` receives from the nodes in `node_mask`, with their `delays`."""
        if not self.history:
            return self.current if lanes is None else self.current[lanes]
        lane_count, node_count, _ = self.current.shape
        if isinstance(self.history, IncrementHistory):
            return self.history.deliver_increments(lanes, np.arange(node_count), delays, node_mask)
        lanes = np.arange(lane_count) if lanes is None else lanes
        row_indices = np.arange(node_count) + self.history.get_row_offsets(delays)
        return self.history.rows[lanes[:, None], row_indices]


class MessageFaults:
    """The faults of one group of lanes. A lane that skips a round draws no random numbers.

    Args:
        network: A network with `has_faults`.
        seeds: One seed per lane.
        control: Provides the iteration, and limits the memory.
    """

    def __init__(self, network: Network, seeds: Sequence[int], control: RunControl) -> None:
        self._shape = (len(seeds), network.nodes)
        self._noise = network.noise
        self._noise_generators = _create_generators(seeds, "message noise") if network.noise else []
        self._delay = network.delay
        self._delay_streams = RandomStreams(seeds, "delays")
        self._buffers = DelayBuffers(network.delay.high, control) if network.delay.high else None
        self._attackers = None
        if network.byzantine and network.honest_nodes is not None:
            is_honest = np.isin(np.arange(network.nodes), network.honest_nodes)
            self._attackers = Attackers(network.byzantine.get_attack(), is_honest, seeds, control)

    def send(
        self, arrays: list[Floats], participants: Selection, increment_link_count: int | None = None
    ) -> list[SentMessages]:
        """Return what `participants` send in one round instead of `arrays`, which are not modified.

        `increment_link_count` is the number of links if the messages are increments, and otherwise None.
        """
        is_sender = self._get_sender_mask(participants)
        if self._attackers:
            arrays = self._attackers.attack_round(arrays, participants, is_sender)
        if self._noise:
            arrays = [self._add_noise(messages, participants.lanes) for messages in arrays]
        if not self._buffers:
            return [SentMessages(messages, None) for messages in arrays]
        histories = self._buffers.record_round(arrays, is_sender, increment_link_count)
        return list(map(SentMessages, arrays, histories, strict=True))

    def draw_delays(self, link_count: int, lanes: Integers | None) -> int | Integers:
        """Return the delay of all links, or an array of shape (lanes, link_count) if it is random."""
        low, high = self._delay
        if low == high:
            return low
        return low + self._delay_streams.draw_integers(np.array([high - low + 1]), link_count, lanes)[:, 0]

    def _add_noise(self, messages: Floats, lanes: Integers | None) -> Floats:
        noisy_messages = np.zeros(messages.shape)
        for lane in range(len(messages)) if lanes is None else lanes:
            self._noise_generators[lane].standard_normal(out=noisy_messages[lane])
        noisy_messages *= self._noise
        noisy_messages += messages
        return noisy_messages

    def _get_sender_mask(self, participants: Selection) -> Mask | None:
        if participants.lanes is None:
            return participants.nodes
        is_sender = np.zeros(self._shape, bool)
        is_sender[participants.lanes] = True if participants.nodes is None else participants.nodes
        return is_sender


class Attackers:
    """Runs an attack. Each lane has its own copy of a user's attack, which may therefore keep state.

    Args:
        attack: A function of the honest messages.
        is_honest: Of shape (nodes,).
        seeds: One seed per lane.
        control: Provides the iteration, and limits the memory.
    """

    def __init__(self, attack: Attack, is_honest: Mask, seeds: Sequence[int], control: RunControl) -> None:
        self._attack = attack
        self._latest_messages = DelayBuffers(0, control)
        self._is_builtin = type(attack) in ATTACKS.values()
        self._is_honest = is_honest
        self._honest_nodes = np.flatnonzero(is_honest)
        self._attacker_nodes = np.flatnonzero(~is_honest)
        self._lane_attacks = [attack if self._is_builtin else copy.deepcopy(attack) for _ in seeds]
        if not self._is_builtin and "rng" in get_signature(attack).parameters:
            generators = _create_generators(seeds, "attack")
            self._lane_attacks = [
                partial(lane_attack, rng=rng)
                for lane_attack, rng in zip(self._lane_attacks, generators, strict=True)
            ]
        self._is_checked = self._is_builtin

    def attack_round(
        self, arrays: list[Floats], participants: Selection, is_sender: Mask | None
    ) -> list[Floats]:
        """Return copies of `arrays` with the attack. `is_sender` is `participants` in the shape (lanes, nodes)."""
        if type(self._attack) is not Mimic:
            return [self._replace_messages(messages, participants) for messages in arrays]
        target_node = self._honest_nodes[self._attack.index]
        sent_arrays = [messages.copy() for messages in arrays]
        for sent, history in zip(
            sent_arrays, self._latest_messages.record_round(arrays, is_sender), strict=True
        ):
            target_messages, has_sent = history.get_latest_messages(target_node)
            sent[np.flatnonzero(has_sent)[:, None], self._attacker_nodes] = target_messages[has_sent, None]
        return sent_arrays

    def _replace_messages(self, messages: Floats, participants: Selection) -> Floats:
        """If no honest node participates, the attack receives the participating attackers' unmodified messages."""
        sent = messages.copy()
        if self._is_builtin and participants.nodes is None:
            attack_vectors = np.asarray(self._attack(messages.take(self._honest_nodes, axis=1)))
            sent[:, self._attacker_nodes] = attack_vectors[:, None]
            return sent
        for index, lane in enumerate(participants.gather_lanes(np.arange(len(messages)))):
            is_seen = self._is_honest
            if participants.nodes is not None:
                is_seen = is_seen & participants.nodes[index]
                if not is_seen.any():
                    is_seen = participants.nodes[index]
            if is_seen.any():
                sent[lane, self._attacker_nodes] = self._run_attack(lane, messages[lane, is_seen])
        return sent

    def _run_attack(self, lane: int, honest: Floats) -> Floats:
        attack = self._lane_attacks[lane]
        repeated = None if self._is_checked else copy.deepcopy(attack)(honest.copy())
        self._is_checked = True
        vectors = np.asarray(attack(honest), np.float64)
        width = honest.shape[1]
        shapes = ((width,), (len(self._attacker_nodes), width))
        if vectors.shape not in shapes:
            raise InputError(
                f"{get_source_location(self._attack)}: an attack must return the shape {shapes[0]} or {shapes[1]}, "
                f"not {vectors.shape}"
            )
        if repeated is not None and not np.array_equal(vectors, repeated, equal_nan=True):
            raise InputError(
                f"{get_source_location(self._attack)}: the attack is not reproducible from the seed. Take random "
                "numbers from a parameter named rng, and keep state in the attributes of a callable instance."
            )
        return vectors


def _create_generators(seeds: Sequence[int], salt: str) -> list[np.random.Generator]:
    """Return a generator for each seed. Its normal numbers are several times as fast as an inverse distribution's."""
    spawn_key = [zlib.crc32(salt.encode())]
    sequences = (np.random.SeedSequence(seed, spawn_key=spawn_key) for seed in seeds)
    return [np.random.Generator(np.random.SFC64(sequence)) for sequence in sequences]
