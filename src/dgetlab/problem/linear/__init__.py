"""Compiled gradients of objectives that are a loss of a linear score.

`packing.py` selects the first row of this table that applies to a call. Every variant is reachable and tested.

| Call          | Condition                                    | Format                          | Code      |
|---------------|----------------------------------------------|---------------------------------|-----------|
| Full gradient | density ≥ 0.4, also after merging equal rows | dense                           | dense.py  |
| Full gradient | otherwise                                    | sliced ELL, with feature pairs  | tiled.py  |
| Batch         | density < 0.2, short rows, a large batch     | chunked ELL, with feature pairs | tiled.py  |
| Batch         | density ≥ 0.2                                | dense, downcast                 | direct.py |
| Batch         | otherwise                                    | CSR                             | direct.py |

Rows are short if they have at most 24 non-zeros on average. A batch is large if it has at least 16 rows and is
expected to hold one non-zero per feature. Data with a single feature always uses sliced ELL and CSR. Features are
paired only if, in every row, all non-zeros are equal.

The files in the last column hold the two matrix products, `matvec` and `rmatvec`. The kernels that call them are in
`full_gradient.py` and `batch_gradient.py`, and `formats.py` defines the formats. `shared_rows.py` lets several
partitions of one data set use the same packing.
"""
