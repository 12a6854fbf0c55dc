"""Time the simulator against NumPy reference loops, for the tables of docs/speed.md."""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

import tempfile
import tracemalloc
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest import mock

import numba
import numpy as np
import scipy.sparse as sp
from reference_local import REFERENCE_LOOPS
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from timing import (
    BenchmarkCase,
    build_method,
    format_speedup,
    get_nth_iterate,
    load_dataset,
    measure_seconds,
    print_table,
    run_sections,
)

import dgetlab as dl
from dgetlab.core.arrays import CACHE_LINE_BYTES
from dgetlab.core.clock import DEFAULT_RATIOS
from dgetlab.problem.downcast import downcast_values

MAIN_METHODS = ("PSGD", "DGET", "NEXT")
MAIN_METHOD_LABELS = ("PSGD", "D-GET", "NEXT")
DATA_DIRECTORY = tempfile.TemporaryDirectory()


def generate_dataset(
    row_count: int, feature_count: int, density: float = 1.0, decimals: int | None = None
) -> dl.Dataset:
    rng = np.random.default_rng(0)
    shape = (row_count, feature_count)
    if density < 0.1:
        matrix = sp.random_array(shape, density=density, format="csr", rng=rng) / 5
    else:
        matrix = rng.standard_normal(shape) / np.sqrt(feature_count) * (rng.random(shape) < density)
    if decimals is not None:
        matrix = round(matrix, decimals) if sp.issparse(matrix) else matrix.round(decimals)
    return dl.Dataset(matrix, rng.choice([-1.0, 1.0], row_count))


@cache
def write_libsvm_file(row_count: int, feature_count: int, density: float) -> Path:
    """Write a generated data set with six decimals, and return its path."""
    dataset = generate_dataset(row_count, feature_count, density, decimals=6)
    path = Path(DATA_DIRECTORY.name, f"{row_count}x{feature_count}")
    dump_svmlight_file(dataset.features, dataset.labels, str(path), zero_based=False)
    return path


def benchmark_paper_cases() -> None:
    iteration_counts = {"PSGD": 2000, "GNSD": 2000, "DGET": 2000, "NEXT": 400}
    rows = []
    for dataset_name, objective in product(("a9a", "w8a"), ("logistic", "robust")):
        case = BenchmarkCase(load_dataset(dataset_name), objective)
        title = f"{dataset_name} {objective}"
        cells = [
            case.compare_with_reference(name, count, title=title) for name, count in iteration_counts.items()
        ]
        rows.append([dataset_name, objective, *cells])
    print_table("the paper's cases", ["Data", "Objective", "PSGD", "GNSD", "D-GET", "NEXT"], rows)


def benchmark_user_cases() -> None:
    def make_file_case(
        row_count: int, feature_count: int, density: float, seed_count: int = 10
    ) -> BenchmarkCase:
        dataset = dl.read_dataset(write_libsvm_file(row_count, feature_count, density))
        return BenchmarkCase(dataset, seed_count=seed_count)

    a9a = load_dataset("a9a")
    # Each case has a factory, and the iteration counts for batch gradients and for full gradients. 0 skips a cell.
    cases = {
        "A file of 20,000 × 400, dense": (partial(make_file_case, 20_000, 400, 1), 300, 20),
        "The same with 500 rows, which fit the cache": (partial(make_file_case, 500, 400, 1), 300, 300),
        "A file of 50,000 × 22, 60% filled": (partial(make_file_case, 50_000, 22, 0.6), 2000, 100),
        "A file of 30,000 × 2,000, 2% filled": (partial(make_file_case, 30_000, 2000, 0.02), 300, 100),
        "The same with one seed": (partial(make_file_case, 30_000, 2000, 0.02, 1), 1000, 100),
        "a9a, one seed": (partial(BenchmarkCase, a9a, seed_count=1), 3000, 500),
        "a9a, batch 1": (partial(BenchmarkCase, a9a, batch_size=1), 6500, 0),
        "a9a, batch 8": (partial(BenchmarkCase, a9a, batch_size=8), 4000, 0),
        "a9a, normalized": (partial(BenchmarkCase, a9a.normalized()), 1000, 200),
    }
    rows = []
    for title, (make_case, batch_iteration_count, full_iteration_count) in cases.items():
        case = make_case()
        row = [title]
        for name in MAIN_METHODS:
            iteration_count = full_iteration_count if name == "NEXT" else batch_iteration_count
            row.append(
                case.compare_with_reference(name, iteration_count, title=title) if iteration_count else "–"
            )
        rows.append(row)
    print_table("users' cases", ["Case", *MAIN_METHOD_LABELS], rows)


def benchmark_shapes() -> None:
    # Each case has the arguments of generate_dataset, the seed count, and each method's iteration count.
    cases = {
        "rcv1: 20,000 × 47,000, 75 values per row": ((20_000, 47_000, 75 / 47_000), 10, (30, 30, 12)),
        "covtype: 580,000 × 54": ((580_000, 54), 10, (2000, 900, 8)),
        "gisette: 6,000 × 5,000": ((6000, 5000), 10, (30, 27, 8)),
        "20,000 × 400, one seed": ((20_000, 400), 1, (400, 310, 30)),
        "3,000 × 400, one seed": ((3000, 400), 1, (1000, 1000, 600)),
        "500 × 4,000, five seeds": ((500, 4000), 5, (40, 60, 60)),
        "300 × 5": ((300, 5), 10, (3000, 3000, 3000)),
    }
    rows = []
    for title, (dataset_arguments, seed_count, iteration_counts) in cases.items():
        case = BenchmarkCase(generate_dataset(*dataset_arguments), seed_count=seed_count)
        cells = [
            case.compare_with_reference(name, iteration_count, {1, seed_count})
            for name, iteration_count in zip(MAIN_METHODS, iteration_counts, strict=True)
        ]
        rows.append([title, *cells])
    print_table("other shapes", ["Shaped like", *MAIN_METHOD_LABELS], rows)


@numba.njit
def touch_rows(row_bytes: np.ndarray, row_indices: np.ndarray) -> int:
    """Load one byte of each cache line of these rows."""
    total = 0
    for row in row_indices:
        for offset in range(0, row_bytes.shape[1], CACHE_LINE_BYTES):
            total += row_bytes[row, offset]
    return total


def list_read_rows(case: BenchmarkCase, name: str, iteration_count: int) -> np.ndarray:
    """Return the rows that a run reads. A node's batches of all seeds are adjacent, so they share the cache."""
    shards = case.shards
    if name == "NEXT":
        return np.tile(np.arange(len(shards.labels)), iteration_count)
    shape = (iteration_count, len(shards.sizes), case.seed_count * case.batch_size)
    indices_within_nodes = np.random.default_rng(0).integers(shards.sizes[:, None], size=shape)
    return (shards.offsets[:, None] + indices_within_nodes).ravel()


def benchmark_memory_limit() -> None:
    """Compare dense cases with the time of only reading their rows, which no simulator can beat."""
    # Each case has the method, the rows, the decimals, the seed count and the iteration count.
    cases = [
        ("PSGD", 20_000, None, 10, 200),
        ("PSGD", 20_000, 6, 10, 200),
        ("PSGD", 3000, None, 10, 300),
        ("PSGD", 500, 6, 10, 300),
        ("NEXT", 20_000, None, 1, 30),
        ("NEXT", 3000, None, 1, 300),
    ]
    rows = []
    for name, row_count, decimals, seed_count, iteration_count in cases:
        case = BenchmarkCase(generate_dataset(row_count, 400, decimals=decimals), seed_count=seed_count)
        stored_values = downcast_values(case.shards.features).values
        row_indices = list_read_rows(case, name, iteration_count)
        seconds = measure_seconds(
            partial(case.simulate, name, iteration_count),
            partial(touch_rows, stored_values.view(np.uint8), row_indices),
            partial(case.run_reference, name, iteration_count, 1),
        )
        duration, read_duration, reference_duration = (
            seconds / [seed_count, seed_count, 1] / iteration_count * 1e6
        )
        cells = [format_speedup(value, reference_duration) for value in (duration, read_duration)]
        rows.append([name, f"{row_count:,} × 400, {stored_values.dtype}", seed_count, *cells])
    header = ["Method", "Data", "Seeds", "dgetlab", "Only reading the rows"]
    print_table("memory limit", header, rows)


def benchmark_directed_and_compressed() -> None:
    iteration_counts = {"SGP": 1000, "PushDIGing": 200, "PushPull": 200, "ChocoSGD": 1000, "BEER": 1000}
    case = BenchmarkCase(load_dataset("a9a"))
    cells = [case.compare_with_reference(name, count) for name, count in iteration_counts.items()]
    print_table("directed and compressed", ["SGP", "Push-DIGing", "Push-Pull", "CHOCO-SGD", "BEER"], [cells])


def compare_local_method(
    case: BenchmarkCase, name: str, batch_size: int, local_steps: int, clock: dl.Clock | None = None
) -> str:
    """Format the speedup over the reference loop, in µs per local step and seed."""
    method = build_method(name, batch=batch_size, local_steps=local_steps)
    total_step_count = 1000
    iteration_count = total_step_count // getattr(method, "local_steps", 1)
    reference = case.reference
    start = case.make_start(1)

    def run_simulator() -> None:
        options = {"record": [iteration_count], "threads": 1, "clock": clock}
        dl.simulate(method, case.problem, case.network, iteration_count, case.seed_count, **options)

    def compute_gradient(x: np.ndarray) -> np.ndarray:
        return reference.draw_batch(x, batch_size)(x)

    def run_half_of_reference() -> None:
        iterates = REFERENCE_LOOPS[name](name, start, compute_gradient, case.weights, local_steps)
        get_nth_iterate(iterates, iteration_count // 2)

    total_seconds, half_reference_seconds = measure_seconds(run_simulator, run_half_of_reference)
    seconds = total_seconds / case.seed_count
    reference_seconds = 2 * half_reference_seconds
    return format_speedup(seconds * 1e6 / total_step_count, reference_seconds * 1e6 / total_step_count)


def benchmark_local_methods() -> None:
    compare = partial(compare_local_method, BenchmarkCase(load_dataset("a9a")))
    clock = dl.Clock(gradient=1e-6, latency=1e-3, stragglers=0.1, ratios=DEFAULT_RATIOS)
    header = ["Method", "Batch 64, 5 local steps", "The same with a clock", "Batch 4, 50 local steps"]
    rows = [
        [name, compare(name, 64, 5), compare(name, 64, 5, clock), compare(name, 4, 50)]
        for name in REFERENCE_LOOPS
    ]
    print_table("local methods", header, rows)


def benchmark_reading() -> None:
    load_dataset("a9a")  # downloads the file
    paths = {"a9a": Path("resources/a9a"), "20,000 × 400, dense": write_libsvm_file(20_000, 400, 1)}
    rows = []
    for title, path in paths.items():
        readers = partial(dl.read_dataset, path), partial(load_svmlight_file, path)
        seconds, sklearn_seconds = measure_seconds(*readers, repeat_count=1)
        megabytes = path.stat().st_size / 1e6
        throughputs = f"{megabytes / seconds:.0f}", f"{megabytes / sklearn_seconds:.0f}"
        rows.append([title, *throughputs, f"**{sklearn_seconds / seconds:.1f}×**"])
    print_table("reading", ["File", "dgetlab, MB/s", "scikit-learn, MB/s", "Ratio"], rows)


def benchmark_overheads() -> None:
    def make_seeded_problem(dataset: dl.Dataset, seed: int) -> dl.Problem:
        return dl.Problem(dl.partition(dataset, 10, "dirichlet", seed=seed, equal=True), dl.Logistic())

    iteration_count = 5000
    rows = []
    for dataset_name in "a9a", "w8a":
        dataset = load_dataset(dataset_name)
        case = BenchmarkCase(dataset)
        variants = [{}, {"record": None}, {"threads": 2}, {"problem": partial(make_seeded_problem, dataset)}]
        runs = [partial(case.simulate, "DGET", iteration_count, **options) for options in variants]
        durations = measure_seconds(*runs) / iteration_count / case.seed_count * 1e6
        rows.append([dataset_name, *(f"{duration:.0f}" for duration in durations)])
    header = ["Data", "Plain", "Default recording", "Two threads", "A split for each seed"]
    print_table("overheads", header, rows)


def measure_peak_megabytes(case: BenchmarkCase) -> float:
    case.simulate("DGET", 60)
    tracemalloc.start()
    # This hint to the allocator touches no memory, but tracemalloc would count it.
    with mock.patch("dgetlab.simulation.scheduler._raise_mmap_threshold"):
        case.simulate("DGET", 60)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes / 1e6


def benchmark_scale() -> None:
    a9a = load_dataset("a9a")
    permuted_copies = [a9a.features[:, np.roll(np.arange(123), shift)] for shift in range(10)]
    tenfold_a9a = dl.Dataset(sp.vstack(permuted_copies), np.tile(a9a.labels, 10))
    rows = []
    for dataset, node_count in (a9a, 100), (a9a, 1000), (tenfold_a9a, 10):
        case = BenchmarkCase(dataset, node_count=node_count)
        psgd_duration = case.measure_microseconds("PSGD", 10_000 // node_count)
        next_duration = case.measure_microseconds("NEXT", 30)
        cells = f"{psgd_duration:,.0f}", f"{next_duration:,.0f}", f"{measure_peak_megabytes(case):.1f}"
        rows.append([f"{len(dataset.labels):,}", node_count, *cells])
    print_table("scale", ["Rows", "Nodes", "PSGD, µs", "NEXT, µs", "D-GET's working memory, MB"], rows)


SECTIONS = {
    "paper": benchmark_paper_cases,
    "users": benchmark_user_cases,
    "shapes": benchmark_shapes,
    "memory": benchmark_memory_limit,
    "networks": benchmark_directed_and_compressed,
    "local": benchmark_local_methods,
    "reading": benchmark_reading,
    "overheads": benchmark_overheads,
    "scale": benchmark_scale,
}

if __name__ == "__main__":
    run_sections(SECTIONS, __doc__)
