"""The JAX and PyTorch models. Their automatic differentiation also checks the built-in MLP."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

import dgetlab as dl
from dgetlab.study.components import build_objective, resolve_component
from helpers.frameworks import import_framework
from helpers.models import RING, decode_class_indices, get_dense_features, make_class_dataset
from helpers.project import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def torch():
    return import_framework("torch")


@pytest.fixture(scope="module")
def jax():
    return import_framework("jax")


@pytest.mark.parametrize("kind", ["dense", "pixels"])
def test_jax_network_matches_builtin_mlp(jax, kind):
    def compute_scores(layers, rows):
        return jax.nn.sigmoid(rows @ layers[0] + layers[1]) @ layers[2] + layers[3]

    def compute_loss(layers, rows, labels):
        log_probabilities = jax.nn.log_softmax(compute_scores(layers, rows))
        return -jax.numpy.take_along_axis(log_probabilities, labels[:, None], 1).mean()

    def draw_start(key):
        return [jax.random.normal(key, shape) for shape in [(23, 7), (7,), (7, 4), (4,)]]

    shards = dl.partition(make_class_dataset(kind), 3, "dirichlet")
    test = make_class_dataset(kind, seed=1)
    jax_problem = dl.Problem(shards, dl.JaxModel(compute_loss, draw_start, compute_scores, l2=0.01))
    builtin_problem = dl.Problem(shards, dl.MLP(7, l2=0.01))
    assert not np.array_equal(jax_problem.start(0), jax_problem.start(1))
    metrics = {"accuracy": dl.accuracy(test), "test_loss": dl.test_loss(test)}
    traces = [
        dl.simulate(dl.DGET(0.1, 4), problem, RING, 12, 2, start=jax_problem.start, metrics=metrics)
        for problem in (jax_problem, builtin_problem)
    ]
    pd.testing.assert_frame_equal(*traces, rtol=1e-4, atol=1e-7)


def test_jax_loss_with_numpy_randomness_is_rejected(jax):
    def compute_loss(x, rows, labels):
        return ((rows @ (x * np.random.default_rng().random(23)) - labels) ** 2).mean()

    with pytest.raises(dl.InputError, match="called again"):
        dl.Problem(
            dl.partition(make_class_dataset(), 3), dl.JaxModel(compute_loss, lambda key: jax.numpy.ones(23))
        )


def make_convolutional_module(nn, *extra_layers):
    return nn.Sequential(
        nn.Unflatten(1, (1, 4, 4)),
        nn.Conv2d(1, 2, 3),
        *extra_layers,
        nn.Tanh(),
        nn.Flatten(),
        nn.Linear(8, 4),
    )


def make_recurrent_module(nn):
    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell = nn.LSTM(4, 4, batch_first=True)

        def forward(self, rows):
            return self.cell(rows.reshape(-1, 4, 4))[0][:, -1]

    return Recurrent()


@pytest.mark.parametrize("make_module", [make_convolutional_module, make_recurrent_module])
def test_torch_gradients_match_backward_on_each_node(torch, make_module):
    shards = dl.partition(make_class_dataset(row_count=60, feature_count=16), 3)
    features = torch.tensor(get_dense_features(shards)).float()
    labels = torch.tensor(decode_class_indices(shards))
    module = make_module(torch.nn)
    problem = dl.Problem(shards, dl.TorchModel(module))
    x = np.array([[problem.start(seed) for seed in range(3)]])
    batch_gradient = dl.Oracle(problem, [0]).sampled(x, rows=np.arange(5))
    for node in range(3):
        for gradient, row_count in (problem.gradient(x), 20), (batch_gradient, 5):
            rows = slice(20 * node, 20 * node + row_count)
            torch.nn.utils.vector_to_parameters(torch.tensor(x[0, node]).float(), module.parameters())
            module.zero_grad()
            torch.nn.functional.cross_entropy(module(features[rows]), labels[rows]).backward()
            expected = torch.cat([parameter.grad.ravel() for parameter in module.parameters()])
            np.testing.assert_allclose(gradient[0, node], expected, atol=1e-6)


def test_torch_linear_regression_matches_least_squares(torch):
    shards = dl.partition(make_class_dataset(), 3)
    model = dl.TorchModel(torch.nn.Linear(23, 1, bias=False).double(), regression=True)
    torch_trace, builtin_trace = (
        dl.simulate(dl.GTSAGA(step, 4), dl.Problem(shards, objective), RING, 10, start=np.ones(23))
        for step, objective in [(0.01, model), (0.02, dl.LeastSquares())]
    )
    np.testing.assert_allclose(torch_trace.loss, 2 * builtin_trace.loss, rtol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_user_loss_receives_column_and_must_not_broadcast(torch, seed):
    dataset = make_class_dataset(seed=seed)
    shards = dl.partition(dl.Dataset(dataset.features, 100 + dataset.features[:, 0]), 3)

    def make_problem(loss):
        return dl.Problem(shards, dl.TorchModel(torch.nn.Linear(23, 1), loss, regression=True))

    x = np.ones((1, 3, 24))
    actual = make_problem(lambda outputs, labels: ((outputs - labels[:, None]) ** 2).mean()).gradient(x)
    np.testing.assert_allclose(actual, make_problem(torch.nn.MSELoss()).gradient(x), rtol=1e-4, atol=1e-4)
    with pytest.raises(dl.InputError, match="broadcast"):
        make_problem(lambda outputs, labels: ((outputs - labels) ** 2).mean())


def test_config_accepts_module_instance_class_and_factory(torch, tmp_path):
    path = tmp_path / "nets.py"
    path.write_text(
        "from torch.nn import Linear\nmodule = Linear(23, 4)\ndef make_module(n=9): return Linear(23, n)\n"
    )
    shards = dl.partition(make_class_dataset(), 3)
    for name, settings in (
        ("module", {}),
        ("make_module", {"n": 4}),
        ("Linear", {"in_features": 23, "out_features": 4}),
    ):
        model = build_objective(
            resolve_component("objective", f"{path}:{name}", settings=settings | {"l2": 0.5})
        )
        assert (dl.Problem(shards, model).features, model.l2) == (96, 0.5)


def test_torch_start_is_seeded_and_has_no_side_effects(torch):
    shards = dl.partition(make_class_dataset(feature_count=16), 3)
    module = make_convolutional_module(torch.nn)
    weights = torch.nn.utils.parameters_to_vector(module.parameters()).detach().clone()
    sources = [module, make_convolutional_module(torch.nn), partial(make_convolutional_module, torch.nn)]
    rng_state = torch.get_rng_state()
    first_problem, second_problem, factory_problem = (
        dl.Problem(shards, dl.TorchModel(source)) for source in sources
    )
    assert np.array_equal(first_problem.start(1), second_problem.start(1))
    assert np.array_equal(factory_problem.start(1), factory_problem.start(1))
    assert not np.array_equal(first_problem.start(1), first_problem.start(2))
    assert not np.array_equal(factory_problem.start(1), factory_problem.start(2))
    assert np.array_equal(dl.Problem(shards, dl.TorchModel(module, keep_weights=True)).start(5), weights)
    assert torch.equal(torch.nn.utils.parameters_to_vector(module.parameters()), weights)
    assert torch.equal(rng_state, torch.get_rng_state())


def test_batch_norm_and_dropout_require_eval_mode(torch):
    nn = torch.nn
    shards = dl.partition(make_class_dataset(feature_count=16), 3)
    for layer, message in (nn.BatchNorm2d(2), "GroupNorm"), (nn.Dropout(0.01), "dropout"):
        with pytest.raises(dl.InputError, match=message):
            dl.Problem(shards, dl.TorchModel(make_convolutional_module(nn, layer)))
        problem = dl.Problem(shards, dl.TorchModel(make_convolutional_module(nn, layer).eval()))
        pd.testing.assert_frame_equal(*(dl.simulate(dl.PSGD(0.1, 4), problem, RING, 3) for _ in range(2)))


def test_parameter_without_reset_method_is_rejected(torch):
    module = make_convolutional_module(torch.nn)
    module.extra = torch.nn.Parameter(torch.randn(1))
    with pytest.raises(dl.InputError, match="'extra' from a seed"):
        dl.Problem(dl.partition(make_class_dataset(feature_count=16), 3), dl.TorchModel(module))


@pytest.mark.parametrize("framework_name", ["numpy", "jax", "torch"])
def test_documented_models_reduce_the_loss(framework_name):
    import_framework(framework_name)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text("utf-8"), re.DOTALL)
    (example,) = [code for code in examples if re.search(f"(import|from) {framework_name}", code)]
    namespace = {"__name__": __name__}
    exec(example, namespace)
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 10
    dataset = dl.Dataset(
        (rng.standard_normal((10, 784))[labels] + rng.standard_normal((90, 784))) / 8, labels
    )
    problem = dl.Problem(dl.partition(dataset, 3), namespace["model"])
    trace = dl.simulate(dl.GNSD(0.1, 16), problem, RING, 100, record=[0, 100])
    assert trace.loss[1] < 0.9 * trace.loss[0]
    if framework_name == "numpy":  # the three leading principal components give a lower bound
        assert trace.loss[1] > np.square(np.linalg.svdvals(dataset.features)[3:]).sum() / 180
