"""Sequences of sparse graphs whose product is the exact average, for any number of nodes."""

import math
from collections.abc import Iterator, Sequence
from itertools import batched, combinations

import numpy as np
import scipy.sparse as sp

from dgetlab.core import limits
from dgetlab.network.sequences import GraphSequence, check_degree
from dgetlab.network.weights import fill_diagonal

type Round = list[tuple[int, int, float]]  # undirected edges, each with its weight


def build_hyper_cuboid(node_count: int) -> GraphSequence:
    """One round for each prime factor p of `node_count`, in which groups of p nodes average."""
    primes = []
    remainder = node_count
    for divisor in range(2, node_count + 1):
        while remainder % divisor == 0:
            primes.append(divisor)
            remainder //= divisor
    limits.check_limit(limits.MAX_EDGES, node_count * (sum(primes) - len(primes)) // 2, "edges")
    return _build_sequence(_list_cuboid_rounds(range(node_count), primes), node_count)


def build_base_graph(node_count: int, degree: int = 1) -> GraphSequence:
    """The Base-(k + 1) graph, in which a node has at most k = `degree` neighbours (Takezawa et al., NeurIPS 2023)."""
    check_degree(degree)
    base = min(degree, node_count) + 1
    limits.check_limit(limits.MAX_EDGES, node_count * (base - 1) // 2, "edges")
    block_size = node_count // math.prod(_find_factors(node_count, base))
    # Either the whole graph is a simple one, or each block is, and hypercubes then average across the blocks.
    simple_rounds = _list_simple_rounds(range(node_count), base)
    blocks = [range(start, start + block_size) for start in range(0, node_count, block_size)]
    columns = [range(start, node_count, block_size) for start in range(block_size)]
    block_rounds = _merge_rounds([_list_simple_rounds(block, base) for block in blocks])
    block_rounds += _merge_rounds([_list_hypercube_rounds(column, base) for column in columns])
    return _build_sequence(min(block_rounds, simple_rounds, key=len), node_count)


def _list_simple_rounds(nodes: range, base: int) -> list[Round]:
    """Return the Simple Base graph, which has one part for each digit of `len(nodes)` in the `base`.

    Each part first averages within itself. From the largest on, each part then exchanges with all smaller parts, so
    that each of its groups has the global mean, and averages within these groups.
    """
    if math.prod(_find_factors(len(nodes), base)) == len(nodes):
        return _list_hypercube_rounds(nodes, base)
    parts = list(_split_by_digits(nodes, base))
    part_nodes = [range(groups[0].start, groups[-1].stop) for groups in parts]
    part_rounds = [_list_hypercube_rounds(part, base) for part in part_nodes]
    group_rounds = [
        _merge_rounds([_list_hypercube_rounds(group, base) for group in groups]) for groups in parts
    ]
    initial_count = len(part_rounds[0])
    rounds = [
        [edge for cycle in part_rounds for edge in _get_cyclic_round(cycle, index)]
        for index in range(initial_count)
    ]
    for step in range(len(group_rounds[0]) + 1):
        edges = []
        if step < len(parts) - 1:
            smaller_nodes = [node for part in reversed(part_nodes[step + 1 :]) for node in part]
            edges += _list_exchange_edges(parts[step], smaller_nodes, base)
        for index in range(len(parts)):
            first_step = min(index + 1, len(parts) - 1)  # the step after the part's last exchange
            if step >= first_step:
                edges += _get_cyclic_round(group_rounds[index] or part_rounds[index], step - first_step)
        rounds.append(edges)
    return rounds


def _list_exchange_edges(groups: Sequence[range], smaller_nodes: Sequence[int], base: int) -> Round:
    """Join each of `smaller_nodes` to one node of each group. The groups' other nodes average in cliques."""
    part_size = len(groups) * len(groups[0])
    weight = part_size / (part_size + len(smaller_nodes)) / len(groups)
    edges = [
        (node, peer, weight)
        for group in groups
        for node, peer in zip(smaller_nodes, group[::-1], strict=False)
    ]
    idle_nodes = [node for group in groups for node in group[: -len(smaller_nodes)]]
    for clique in batched(idle_nodes, base, strict=False):
        edges += _list_clique_edges(clique)
    return edges


def _split_by_digits(nodes: range, base: int) -> Iterator[list[range]]:
    """For each non-zero digit a at the power p of `base` in `len(nodes)`, yield a groups of base^p nodes."""
    while nodes:
        group_size = 1
        while group_size * base <= len(nodes):
            group_size *= base
        part_size = len(nodes) - len(nodes) % group_size
        yield [nodes[start : start + group_size] for start in range(0, part_size, group_size)]
        nodes = nodes[part_size:]


def _find_factors(number: int, max_factor: int) -> list[int]:
    """Divide `number` by the largest possible factors up to `max_factor`, and return these in ascending order."""
    factors = []
    for factor in range(min(max_factor, number), 1, -1):
        while number % factor == 0:
            factors.append(factor)
            number //= factor
    return factors[::-1]


def _list_hypercube_rounds(nodes: range, base: int) -> list[Round]:
    return _list_cuboid_rounds(nodes, _find_factors(len(nodes), base))


def _list_cuboid_rounds(nodes: range, factors: Sequence[int]) -> list[Round]:
    """Number the nodes in the mixed radix `factors`. In round k, the nodes that differ only in digit k average."""
    rounds = []
    stride = 1
    for factor in factors:
        cliques = np.reshape(nodes, (-1, factor, stride)).transpose(0, 2, 1).reshape(-1, factor)
        rounds.append([edge for clique in cliques.tolist() for edge in _list_clique_edges(clique)])
        stride *= factor
    return rounds


def _list_clique_edges(clique: Sequence[int]) -> Round:
    return [(first, second, 1 / len(clique)) for first, second in combinations(clique, 2)]


def _get_cyclic_round(rounds: Sequence[Round], index: int) -> Round:
    return rounds[index % len(rounds)] if rounds else []


def _merge_rounds(sequences: Sequence[Sequence[Round]]) -> list[Round]:
    """Run equally long sequences on disjoint nodes in parallel."""
    return [[edge for edges in rounds for edge in edges] for rounds in zip(*sequences, strict=True)]


def _build_sequence(rounds: Sequence[Round], node_count: int) -> GraphSequence:
    matrices = []
    for edges in rounds:
        rows, columns, weights = zip(*edges, strict=True)
        triangle = sp.csr_array((weights, (rows, columns)), shape=(node_count, node_count))
        matrices.append(fill_diagonal(triangle + triangle.T))
    return GraphSequence(matrices or [np.eye(node_count)])
