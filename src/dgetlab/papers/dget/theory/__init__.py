"""Numerical checks of the paper's statements. Equations are numbered through its main text and its supplement.

The symbols are the paper's: m nodes with n rows each, batch size b, epoch length q, step α and smoothness L.
Each experiment module has `run_experiment`, which yields `MeasurementRow`s. `checks` turns those into verdicts.
"""
