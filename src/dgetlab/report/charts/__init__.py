"""Descriptions of charts that are independent of the renderer, and their builders."""
