"""`FORMATS`, the table of file formats, and the options that select and configure their readers."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import pydantic

from dgetlab.core.errors import InputError, get_choice
from dgetlab.data.readers import arff, arrays, leaf, libsvm, matlab, table_files
from dgetlab.data.readers.base import ParsedFile, get_natural_sort_key, select_columns
from dgetlab.data.readers.delimited import WHITESPACE
from dgetlab.data.readers.files import check_signature, get_suffix

COLUMN_OPTIONS = ("label_column", "labelled", "feature_columns", "drop_columns", "node_column", "standardize")
TABLE_OPTIONS = (*COLUMN_OPTIONS, "categorical", "categorical_columns", "missing")
CSV_OPTIONS = (*TABLE_OPTIONS, "header", "separator", "decimal", "quoted")
TEST_OPTIONS = ("test_label_column", "test_feature_columns", "test_node_column")
ARCHIVE_OPTIONS = (*COLUMN_OPTIONS, *TEST_OPTIONS, "transpose")


class FileFormat(NamedTuple):
    """An entry of `FORMATS`."""

    suffixes: tuple[str, ...]  # in lower case, with the dot
    read: Callable[[str | Path, ReaderOptions], ParsedFile]
    # Optional: lets the pipeline check the column options before any job runs. None means that they are unknown.
    read_column_names: Callable[[str | Path, ReaderOptions], list[str] | None] | None = None
    option_names: tuple[str, ...] = TABLE_OPTIONS  # the fields of `ReaderOptions` that it reads
    # Optional: returns whether a file may assign its rows to nodes, without reading the rows.
    may_have_nodes: Callable[[str | Path], bool] | None = None


FORMATS = {
    # The default for an unknown suffix.
    "libsvm": FileFormat((), lambda path, _: libsvm.read_libsvm(path), option_names=()),
    "csv": FileFormat((".csv", ".tsv"), table_files.read_csv, table_files.read_csv_column_names, CSV_OPTIONS),
    "parquet": FileFormat(
        (".parquet", ".pq"), table_files.read_parquet, table_files.read_parquet_column_names
    ),
    "arff": FileFormat((".arff",), arff.read_arff),
    "npy": FileFormat((".npy",), arrays.read_npy),
    "npz": FileFormat((".npz",), arrays.read_npz, option_names=ARCHIVE_OPTIONS),
    "mat": FileFormat(
        (".mat",), matlab.read_mat, option_names=ARCHIVE_OPTIONS, may_have_nodes=matlab.has_containers
    ),
    "leaf": FileFormat(
        (".json",), lambda path, _: leaf.read_leaf(path), option_names=(), may_have_nodes=lambda _: True
    ),
}
ARCHIVE_FORMATS = ("npz", "mat")
# IDX has no entry, because its reader takes two files.
IDX_FILE_NAME = re.compile(r"idx\d?(-ubyte)?(\.(gz|bz2|xz))?$")
IGNORED_FILE_NAME = re.compile(r"[._~].*|readme.*|license.*|thumbs\.db|desktop\.ini", re.IGNORECASE)


def _validate_format_name(name: str) -> str:
    get_choice("format", name, dict.fromkeys([*FORMATS, "idx"]))
    return name


FormatName = Annotated[str, pydantic.AfterValidator(_validate_format_name)]
Column = str | pydantic.StrictInt  # a name or an index, which may be negative


def _validate_separator(separator: str) -> str:
    if separator != WHITESPACE and not re.fullmatch(r"[\t -~]", separator):
        raise ValueError(f"expected one ASCII character, or '{WHITESPACE}' for any run of spaces and tabs")
    return separator


Separator = Annotated[str, pydantic.AfterValidator(_validate_separator)]


class ReaderOptions(pydantic.BaseModel):
    """The keyword arguments of `read_dataset`, which are config keys too. docs/data.md describes them."""

    model_config = pydantic.ConfigDict(extra="forbid")

    format: FormatName | None = None
    label_column: Column | None = None
    labelled: bool = True
    feature_columns: list[Column] = pydantic.Field(default=[])
    drop_columns: list[Column] = pydantic.Field(default=[])
    node_column: Column | None = None
    categorical: Literal["one_hot"] | None = None
    categorical_columns: list[Column] = pydantic.Field(default=[])
    missing: Literal["drop"] | None = None
    standardize: bool = False
    transpose: bool | None = None
    header: bool | None = None
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    quoted: bool | None = None
    test_label_column: Column | None = None
    test_feature_columns: list[Column] = pydantic.Field(default=[])
    test_node_column: Column | None = None

    @property
    def encodes_categories(self) -> bool:
        return bool(self.categorical or self.categorical_columns)

    def select_test_arrays(self) -> ReaderOptions:
        """Return the options for a test archive, in which the `test_` options replace the training set's."""
        if not self.model_dump(include=set(TEST_OPTIONS), exclude_defaults=True):
            return self
        if not self.test_feature_columns or self.labelled == (self.test_label_column is None):
            raise InputError(
                "set both `test_feature_columns` and `test_label_column`, or only the first if `labelled` is false"
            )
        return ReaderOptions(
            format=self.format,
            labelled=self.labelled,
            label_column=self.test_label_column,
            feature_columns=self.test_feature_columns,
            node_column=self.test_node_column,
            transpose=self.transpose,
        )


def infer_format(path: str | Path) -> str:
    """Return the format that the file name implies. It is "libsvm" for an unknown suffix."""
    if IDX_FILE_NAME.search(Path(path).name.lower()):
        return "idx"
    suffix = get_suffix(path)
    return next((name for name, file_format in FORMATS.items() if suffix in file_format.suffixes), "libsvm")


def resolve_format(path: str | Path, options: ReaderOptions) -> str:
    """Return the key in `FORMATS` for a single file, and raise an `InputError` if `options` do not fit it."""
    format_name = options.format or infer_format(path)
    if format_name == "idx":
        raise InputError(
            f"{path}: IDX files come in pairs. Pass (images, labels) in Python, or set `labels` in a config."
        )
    check_signature(path, format_name)
    if format_name == "libsvm" and options.model_dump(exclude_defaults=True, exclude={"format"}):
        raise InputError(
            f"{path}: by its name this is a LIBSVM file, which has no columns. If it is a table, set `format`."
        )
    return format_name


def check_file_options(path: str | Path, options: ReaderOptions) -> None:
    """Reject `options` that do not fit the format or the column names of a file, without reading its rows."""
    read_column_names = FORMATS[resolve_format(path, options)].read_column_names
    if read_column_names and (names := read_column_names(path, options)) is not None:
        select_columns(path, names, options)


def adapt_to_test_table(path: str | Path, options: ReaderOptions) -> ReaderOptions:
    """Return `options` without `node_column` if a test table has no column of that name. Its rows are then pooled."""
    read_column_names = FORMATS[resolve_format(path, options)].read_column_names
    if not (isinstance(options.node_column, str) and read_column_names):
        return options
    names = read_column_names(path, options)
    return (
        options
        if names is None or options.node_column in names
        else options.model_copy(update={"node_column": None})
    )


def check_options_apply(options: ReaderOptions, format_names: list[str]) -> None:
    """Reject an option that applies to none of the files. `format_names` starts with that of the training set."""
    for option, value in options.model_dump(exclude_defaults=True).items():
        applicable_formats = [name for name, entry in FORMATS.items() if option in entry.option_names]
        if option in TEST_OPTIONS:
            if set(applicable_formats).isdisjoint(format_names[1:]):
                raise InputError(
                    f"`{option}` selects arrays of a test set in an .npz file or a .mat file, but there is none"
                )
        elif set(format_names) == {"idx"} and (option, value) != ("format", "idx"):
            raise InputError(f"`{option}` does not apply to a pair of IDX files or .npy files")
        elif option != "format" and set(applicable_formats).isdisjoint(format_names):
            raise InputError(
                f"`{option}` is an option of {', '.join(applicable_formats).upper()} files, but the format is "
                f"{format_names[0]}"
            )


def list_node_files(directory: Path) -> list[Path]:
    """Return the data files of `directory` in natural sort order. All must have one format.

    There is one file per node, unless they are a partitioned Parquet data set, with subdirectories `column=value`.
    """
    paths = _list_entries(directory)
    if not paths:
        raise InputError(f"{directory}: the directory is empty; it must hold one file per node")
    if all(path.is_dir() and "=" in path.name for path in paths):
        return [file for path in paths for file in list_node_files(path)]
    for path in paths:
        if path.is_dir() or infer_format(path) != infer_format(paths[0]):
            raise InputError(
                f"{directory}: the directory must hold one file per node, all of one format, and nothing else, "
                f"but it has {paths[0].name} and {path.name}"
            )
    if {"train", "test"} <= {path.name.lower().partition(".")[0] for path in paths}:
        raise InputError(
            f"{directory}: each file of a directory is a node, but these are a training and a test set; name each "
            "file, the second as `test`"
        )
    return paths


def _list_entries(directory: Path) -> list[Path]:
    paths = sorted(path for path in directory.iterdir() if not IGNORED_FILE_NAME.fullmatch(path.name))
    return sorted(paths, key=lambda path: get_natural_sort_key(path.name))
