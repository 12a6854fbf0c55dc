"""An invalid config is rejected before any job starts, with a message that names the key."""

import pytest

import dgetlab as dl
from helpers.project import LIBSVM_ROWS, METHOD_SOURCE, make_study
from helpers.studies import build_uncached_plan, load_uncached_config

PSGD = {"method": "PSGD", "step": 0.1}
NEXT = {"method": "NEXT", "step": 0.1}
CLAIM = {
    "text": "t",
    "study": "s",
    "subject": "PSGD",
    "baselines": "PSGD",
    "cost": "bits",
    "relation": "fewer",
}


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "table.csv": "a,y\n1,0\n",
        "mine.py": METHOD_SOURCE,
        "own.svm": LIBSVM_ROWS,
        "broken.py": "\n\nimport nowhere\n",
        "split.txt": "0 1\n2 3\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"iteratons": 5}, r"studies\[0\]: unknown key 'iteratons'; choose from .*iterations"),
        (
            {"iterations": None},
            "a budget: one of iterations, samples, gradients, epochs, rounds, bits, seconds",
        ),
        ({"iterations": 0}, "iterations.*greater than 0"),
        ({"samples": "100,000"}, r"^studies\[0\].samples must be an integer, not '100,000'$"),
        (
            {"samples": {"synthetic": 0.5}},
            r"^studies\[0\].samples.synthetic must be an integer, not '0.5'$",
        ),
        ({"targets": [0.1, "low"]}, r"^studies\[0\].targets\[1\] must be a number, not 'low'$"),
        ({"nodes": []}, r"^studies\[0\].nodes must not be empty$"),
        ({"start": {"scale": -1}}, r"^studies\[0\].start.scale must be greater than 0, not '-1'$"),
        ({"methods": [{"step": 1}]}, r"^studies\[0\].methods\[0\].method is missing$"),
        ({"seconds": 2}, "seconds needs a `clock`"),
        ({"clock": {"latensy": 1}}, "unknown key: 'latensy'; choose from gradient, latency"),
        ({"clock": {"latency": "1 ms"}}, r"^studies\[0\].clock.latency must be a number, not '1 ms'$"),
        ({"clock": {"gradient": 1, "slowness": [1, 2]}}, "2 factors, but there are 4 nodes"),
        ({"datasets": ["mnist"]}, "mnist has 10"),
        ({"datasets": ["table.csv"]}, "either set `label_column` to one of 'a', 'y'"),
        ({"datasets": [{"name": "table.csv", "label_column": "Y"}]}, "no column 'Y'"),
        ({"datasets": [{"name": "own.svm", "label_column": 0}]}, "LIBSVM file, which has no columns"),
        ({"methods": [PSGD | {"batch": 10**7}]}, "rows in one batch"),
        ({"methods": [{"method": "EF21", "step": 1, "compressor": {"top_k": 5}}]}, "more entries than the 4"),
        ({"seeds": True}, "seeds.*expected a number"),
        ({"seeds": [1, 1]}, "seeds holds 1 twice"),
        ({"seeds": [1_000_000]}, "less than 1000000"),
        ({"metric": "gpa"}, "unknown metric: 'gpa'"),
        ({"targets": {"a9a": [0.1]}}, "data set under targets"),
        ({"methods": [PSGD | {"batch": {"each": []}}]}, "`each` needs a list"),
        ({"methods": [{"method": "BEER", "step": 1, "compressor": "auto"}]}, "not a number"),
        ({"start": "random"}, "start.*'shared', 'separate' or 'zero'"),
        ({"datasets": ["a9b"]}, "datasets.*a9b.*a9a, a9a.t, w8a"),
        ({"datasets": ["http://127.0.0.1/x"]}, "needs its `sha256`"),
        ({"datasets": [{"name": "own.svm", "sha256": "0" * 64}]}, "has SHA-256"),
        ({"datasets": ["own.svm"], "nodes": 41}, "own.svm: nodes .* 40 rows"),
        ({"datasets": ["a9a"], "nodes": 32_562}, "32,561 rows"),
        ({"objectives": ["logisitc"]}, "objectives.*logistic, robust, least_squares"),
        ({"objectives": [{"name": "logistic", "l3": 1}]}, "l3.*penalty, l2"),
        (
            {"objectives": [{"name": "logistic", "l1": 1}], "methods": [{"method": "FedAvg", "step": 1}]},
            "FedAvg would ignore.*EXTRA, NIDS",
        ),
        ({"graphs": ["rnig"]}, "graphs.*rnig.*path, ring"),
        ({"graphs": [{"name": "ring", "p": 0.5}]}, "no option 'p'"),
        ({"graphs": ["split.txt"]}, "split.txt.*disconnected"),
        ({"graphs": ["split.txt"], "nodes": 5}, "has 4 nodes, but `nodes` is 5"),
        ({"weights": ["default", "metropolis"]}, "listed twice"),
        ({"graphs": ["ring"], "weights": "max_degree"}, "η = 1"),
        ({"weights": "metro"}, "metropolis, max_degree, laplacian"),
        ({"partitions": ["iid"]}, "partitions.*shuffled, contiguous"),
        ({"metrics": ["accuracy"]}, "needs a `test` file"),
        ({"methods": [{"method": "DGT"}]}, "methods.*DGET, OnlineDGET.*file.py:Name"),
        ({"methods": [PSGD | {"stpe": 1}]}, "stpe.*step, batch"),
        ({"methods": [{"method": "PSGD"}]}, "missing.*step"),
        ({"methods": [PSGD | {"step": [0.1, -1]}]}, "step.*greater than 0"),
        ({"methods": [PSGD | {"step": "0,01"}]}, "step.*must be a number"),
        ({"methods": [PSGD | {"step": True}]}, "step.*number"),
        ({"methods": [PSGD | {"step": []}]}, "empty"),
        ({"methods": [PSGD | {"decay": 0}]}, "decay.*greater than 0"),
        ({"methods": [PSGD | {"step": [0.1] * 200, "batch": [1] * 200}]}, "candidates are past the limit"),
        ({"methods": [PSGD | {"label": "x"}, NEXT | {"label": "x"}]}, "'x' twice"),
        (
            {"methods": [{"method": "BEER", "step": 1, "compressor": {"topk": 2}}]},
            "top_k, random_k, quantize",
        ),
        ({"methods": [{"method": "mine.py:Mien", "step": 1}]}, "Mien.*Mine"),
        ({"methods": [{"method": "mine.py:Mine", "step": "big"}]}, "step.*must be a number"),
        ({"methods": [{"method": "broken.py:Mine"}]}, "broken.py, line 3: ModuleNotFoundError"),
        ({"methods": [{"method": "EXTRA", "step": 1}], "graphs": ["gossip"]}, "EXTRA needs a static.*PSGD"),
        ({"budgets": {"iterations": 5}}, "unknown key 'budgets'"),
        ({"rounds": {"a9a": 5}}, r"^studies\[0\]: unknown data set under rounds: 'a9a'"),
        (
            {"partitions": [{"name": "dirichlet", "alpha": 0}]},
            r"partitions\[0\].alpha must be greater than 0",
        ),
        (
            {"datasets": [{"name": "own.svm", "test": "absent.svm"}]},
            r"^studies\[0\].datasets\[0\].test: 'absent",
        ),
        ({"datasets": [{"name": "own.svm", "test": "digits"}]}, r"datasets\[0\]: `test` needs both"),
        ({"datasets": [{"name": "own.svm", "arguments": {"a": 1}}]}, r"datasets\[0\]: `arguments` are for"),
        ({"datasets": [{"name": "digits", "labels": "own.svm"}]}, r"datasets\[0\]: `labels` can be set only"),
        ({"datasets": [{"name": "a9a", "header": True}]}, r"datasets\[0\]: header can be set only"),
        *[
            ({"name": name}, "cannot name a directory")
            for name in ("../x", "/x", "..", "a/b", "_cache", "Theory", "{a}")
        ],
    ],
)
def test_invalid_study_is_rejected_with_key_and_choices(settings, message):
    with pytest.raises(dl.InputError, match=message):
        build_uncached_plan(make_study(**settings))


def test_invalid_top_level_key_is_rejected(tmp_path):
    with pytest.raises(dl.InputError, match="unknown key 'studys'"):
        build_uncached_plan(studys=[make_study()])
    with pytest.raises(dl.InputError, match=r"studies\[0\] and studies\[1\] have the same name"):
        build_uncached_plan(make_study(name="a"), make_study(name="A"))
    with pytest.raises(dl.InputError, match=r"^theory.datasets\[0\]: 'absent.svm' is neither a file"):
        build_uncached_plan(make_study(), theory={"datasets": ["absent.svm"]})
    (tmp_path / "twice.yaml").write_text("studies:\n  - seeds: 1\n    seeds: 2\n")
    with pytest.raises(dl.InputError, match=r"twice.yaml, line 3: the key 'seeds' is given twice"):
        load_uncached_config({"studies": [make_study()]}, [tmp_path / "twice.yaml"])


def test_published_figures_and_a_protocol_cannot_share_a_directory():
    section = {"published": True, "methods": ["PSGD"], "protocols": [{"samples": "paper", "rounds": "paper"}]}
    with pytest.raises(dl.InputError, match="needs a `folder`"):
        build_uncached_plan(dget=section)


@pytest.mark.parametrize(
    "change",
    [
        {"study": "x"},
        {"baselines": "x"},
        {"metric": "x"},
        {"cost": "x"},
        {"only": {"x": 1}},
        {"only": {"graph": "x"}},
        {"repeats": "x"},
    ],
)
def test_claim_with_an_unknown_name_is_rejected(change):
    with pytest.raises(dl.InputError, match=r"^claims\[0\]: unknown .*'x'"):
        build_uncached_plan(make_study(), claims=[CLAIM | change])


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"colours": {"Mien": "red"}}, "unknown method under style: 'Mien'"),
        ({"font": "Timez"}, "'Timez' is not installed"),
    ],
)
def test_invalid_style_is_rejected_during_planning(style, message):
    with pytest.raises(dl.InputError, match=message):
        build_uncached_plan(make_study(), style=style)
