"""Objectives and models, the back ends that compute their gradients, and the oracle that counts those."""
