"""`DATASETS`: one `DatasetInfo` for each data set that a config or `fetch_datasets` can name."""

from collections.abc import Callable
from typing import NamedTuple

from dgetlab.data import builtin
from dgetlab.data.dataset import Dataset

LIBSVM_URL = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary"
GITHUB_URL = "https://raw.githubusercontent.com"
OPT_METHODS_PATH = "konstmish/opt_methods/8a3ae3ab666d916abaa5a61132fb60bb2a059088/optmethods/datasets"
IDX_FILE_NAMES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)


class FileCopy(NamedTuple):
    """The location and checksum of one copy of a file."""

    url: str
    sha256: str


class RemoteFile(NamedTuple):
    """A public file with pinned checksums."""

    name: str  # its path relative to the download directory
    official: FileCopy
    fallback: FileCopy  # used if the official copy is unavailable; it differs at most in whitespace


class DatasetInfo(NamedTuple):
    """The metadata of a named data set, and its source: files to download, or a function."""

    row_count: int  # of the training set; for `synthetic`, the default
    feature_count: int | None  # None if it depends on the files that are read with it
    class_count: int = 2
    train_files: tuple[RemoteFile, ...] = ()  # one file, or the images and labels of an IDX pair
    test_files: tuple[RemoteFile, ...] = ()
    generate: Callable[..., Dataset] | None = None

    @property
    def files(self) -> tuple[RemoteFile, ...]:
        return self.train_files + self.test_files


def _make_libsvm_file(name: str, sha256: str, github_path: str, github_sha256: str = "") -> RemoteFile:
    """`github_path` is "owner/repository/commit/path" of the fallback, whose checksum defaults to `sha256`."""
    official = FileCopy(f"{LIBSVM_URL}/{name}", sha256)
    fallback = FileCopy(f"{GITHUB_URL}/{github_path}", github_sha256 or sha256)
    return RemoteFile(name, official, fallback)


def _make_idx_dataset(
    directory: str, official_url: str, fallback_url: str, checksums: list[str]
) -> DatasetInfo:
    """Describe a data set with the file names and the size of MNIST. `checksums` follow `IDX_FILE_NAMES`."""
    files = tuple(
        RemoteFile(
            f"{directory}/{name}",
            FileCopy(f"{official_url}/{name}", sha256),
            FileCopy(f"{fallback_url}/{name}", sha256),
        )
        for name, sha256 in zip(IDX_FILE_NAMES, checksums, strict=True)
    )
    return DatasetInfo(60_000, 784, class_count=10, train_files=files[:2], test_files=files[2:])


_A9A = _make_libsvm_file(
    "a9a",
    sha256="f5d5ffd8d865ff41328e7ee043e4b020816914ff6843ff15b98905ddbedce906",
    github_path="dtera/fl_xgboost/0abd2e16afeea63f53ff249f4e0ad15a8e5d663c/data/a9a",
    github_sha256="7ba53cccb27e2e525f0fb173e1f446d49856e3fb007eb43be4ec6d0f5b3335ca",
)
_A9A_TEST = _make_libsvm_file(
    "a9a.t",
    sha256="1f448a153f0320399a7e40836eb207655b0bde0f21fc941cc472193daa9f5de9",
    github_path="UltramanGaia/ML2017-lab-02/a83899df9c288a04fb7047dbcbdf1d2eafb28e70/data/a9a.t",
)
_W8A = _make_libsvm_file(
    "w8a",
    sha256="6a9fa8fd5f524303240a5db07d4b3d4a51e8b7b4b20a914105d8e3e8c81640f2",
    github_path="unc-optimization/AccSPD/d2f1f2c961e3401032649544445bb24ab63ab1c5/data/w8a",
    github_sha256="b464b4f6ce6a5d9e181ffc793e19a04751036273722312398ef7673705014902",
)
_A1A = _make_libsvm_file(
    "a1a", "eb54c45f1bdb51286f803dd092eb8202b44637a858fc6c4e533a2d64a0d94b4e", f"{OPT_METHODS_PATH}/a1a"
)
_A5A = _make_libsvm_file(
    "a5a", "5cb3a6603de0a0eb43afcdd45b1820c71ee7f20da1c09f054696bb71cbc45ad8", f"{OPT_METHODS_PATH}/a5a"
)
_MUSHROOMS = _make_libsvm_file(
    "mushrooms",
    "f39a4eb628dc61a7d43760815b061c9e497aa728ce1ad8bde57a09ef6043b538",
    f"{OPT_METHODS_PATH}/mushrooms",
)
_PHISHING = _make_libsvm_file(
    "phishing",
    "0cf66ef36604c393da9359b2e5d894a2df8aee31fd184633cefa138add2ef08a",
    "IgorSokoloff/ef21_experiments_source_code/805c9d77de73fe211712ce21e865c1bdbc7c032a/data/phishing.txt",
)
_MNIST = _make_idx_dataset(
    "mnist",
    official_url="https://ossci-datasets.s3.amazonaws.com/mnist",
    fallback_url="https://storage.googleapis.com/cvdf-datasets/mnist",
    checksums=[
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    ],
)
_FASHION_MNIST = _make_idx_dataset(
    "fashion_mnist",
    official_url="http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
    fallback_url=f"{GITHUB_URL}/zalandoresearch/fashion-mnist/b2617bb6d3ffa2e429640350f613e3291e10b141/data/fashion",
    checksums=[
        "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    ],
)

DATASETS = {
    "a9a": DatasetInfo(32_561, 123, train_files=(_A9A,)),
    "a9a.t": DatasetInfo(16_281, None, train_files=(_A9A_TEST,)),
    "w8a": DatasetInfo(49_749, 300, train_files=(_W8A,)),
    "a1a": DatasetInfo(1605, 119, train_files=(_A1A,)),
    "a5a": DatasetInfo(6414, 122, train_files=(_A5A,)),
    "mushrooms": DatasetInfo(8124, 112, train_files=(_MUSHROOMS,)),
    "phishing": DatasetInfo(11_055, 68, train_files=(_PHISHING,)),
    "fashion_mnist": _FASHION_MNIST,
    "mnist": _MNIST,
    "breast_cancer": DatasetInfo(569, 30, generate=builtin.load_breast_cancer),
    "digits": DatasetInfo(1797, 64, generate=builtin.load_digits),
    "synthetic": DatasetInfo(
        builtin.DEFAULT_ROW_COUNT, builtin.DEFAULT_FEATURE_COUNT, generate=builtin.synthetic
    ),
}


def find_fallback_copies(sha256: str) -> list[FileCopy]:
    """Return the fallback of each registered file whose official copy has the checksum `sha256`."""
    return [
        file.fallback for info in DATASETS.values() for file in info.files if file.official.sha256 == sha256
    ]
