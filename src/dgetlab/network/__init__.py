"""Graphs, mixing weights, and the channel that counts communication.

A round of the `Channel` has four stages:

| Stage | Module | Interface | Default |
|---|---|---|---|
| Encoding | `messages` | `MessageTransform` | `MessageEncoder` |
| Transmission, which charges the costs | `links` | `LinkSchedule` | |
| Attacks, noise and delays | `faults` | `MessageFaults` | None |
| Aggregation | `aggregation` | `Aggregator` | `WeightedMean` |
"""
