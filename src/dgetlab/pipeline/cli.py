"""The `dgetlab` command. It runs the packaged workflow in the working directory, and has a few subcommands."""

import argparse
import importlib
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

lazy import pydantic
lazy from snakemake.cli import main as run_snakemake

from dgetlab import __version__
from dgetlab.core.errors import InputError
from dgetlab.pipeline import SNAKEFILE, WORKFLOW_ROOT, preloading
from dgetlab.pipeline.config_file import check_config_file, read_config_file
lazy from dgetlab.core.validation import format_validation_error
lazy from dgetlab.pipeline.cleaning import clean_cache
lazy from dgetlab.report.archive import pack, redraw
lazy from dgetlab.results.style import Style

USAGE = """\
dgetlab init                                write study.yaml and my_method.py here
dgetlab --cores all --configfile study.yaml run your own studies
dgetlab demo --cores all                    run every stage at a small size, offline
dgetlab --cores all                         reproduce the paper
dgetlab slurm --configfile study.yaml       submit the jobs to Slurm
dgetlab pack results/mine                   pack a study for a referee, as mine.zip
dgetlab redraw mine.zip                     draw its report again, without simulating
dgetlab clean                               remove the cache entries that no current config uses
dgetlab --version                           print the version

All other options go to Snakemake; `snakemake --help` lists them."""
SUBCOMMANDS = ("init", "pack", "redraw", "clean")
# First arguments that stand for an option of Snakemake.
SHORTCUTS = {
    "demo": f"--configfile={WORKFLOW_ROOT}/config/demo.yaml",
    "slurm": f"--profile={WORKFLOW_ROOT}/profiles/slurm",
}


def main() -> None:
    """Run the command in `sys.argv`."""
    arguments = sys.argv[1:]
    if not arguments or arguments[0] in ("-h", "--help"):
        print(USAGE)
    elif arguments[0] in ("-v", "--version"):
        print(f"dgetlab {__version__}")
    elif arguments[0] in SUBCOMMANDS:
        _run_subcommand(arguments)
    else:
        _run_workflow([SHORTCUTS.get(arguments[0], arguments[0]), *arguments[1:]])


def _run_workflow(arguments: Sequence[str]) -> None:
    _check_config_files(arguments)
    # By default, Snakemake would use any directory named default/ in the working directory as the profile.
    profile = f"--workflow-profile={WORKFLOW_ROOT}/profiles/default/profile.yaml"
    with preloading.optimize_imports():
        importlib.import_module("snakemake.cli")
    run_snakemake([f"--snakefile={SNAKEFILE}", profile, *arguments])


def _check_config_files(arguments: Sequence[str]) -> None:
    """Snakemake reads these files before the workflow does, and would report an invalid one with a traceback."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    options, _ = parser.parse_known_args(arguments)
    for index, file in enumerate(options.configfile):
        try:
            check_config_file(file)
        except InputError as error:
            if index and file.suffix not in (".yaml", ".yml", ".json"):
                sys.exit(
                    f"dgetlab: {file} was parsed as a second config file; put a target before --configfile"
                )
            sys.exit(f"dgetlab: {error}")


def _run_subcommand(arguments: Sequence[str]) -> None:
    options = _build_subcommand_parser().parse_args(arguments)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        options.run(options)
    except (InputError, OSError) as error:
        sys.exit(f"dgetlab: {error}")


def _build_subcommand_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("dgetlab")
    subparsers = parser.add_subparsers()

    init_parser = subparsers.add_parser("init", description="Write an example study and method here.")
    init_parser.set_defaults(run=_run_init)

    pack_parser = subparsers.add_parser(
        "pack", description="Pack a study's config, code, versions and traces."
    )
    pack_parser.add_argument("source", help="the study's directory, such as results/mine")
    pack_parser.add_argument("-o", "--output", help="the archive to write")
    pack_parser.set_defaults(run=_run_pack)

    redraw_parser = subparsers.add_parser(
        "redraw", description="Draw a study's report again, without simulating."
    )
    redraw_parser.add_argument("source", help="an archive that `dgetlab pack` wrote, or a study's directory")
    redraw_parser.add_argument("-o", "--output", help="the directory to write to")
    redraw_parser.add_argument(
        "--style", type=Path, help="a YAML file with the key `style`, such as a config"
    )
    redraw_parser.set_defaults(run=_run_redraw)

    clean_parser = subparsers.add_parser(
        "clean",
        description="Remove the entries of results/_cache that are needed neither by a config that has run in this "
        "directory, as it is now, nor by the results in results/.",
    )
    clean_parser.add_argument("configs", nargs="*", type=Path, help="more configs whose entries to keep")
    clean_parser.add_argument(
        "--configfile", nargs="+", type=Path, default=[], action="extend", help="the same, as an option"
    )
    clean_parser.add_argument("-n", "--dry-run", action="store_true", help="only list the entries")
    clean_parser.set_defaults(run=_run_clean)
    return parser


def _run_init(_: argparse.Namespace) -> None:
    examples = sorted(path for path in (WORKFLOW_ROOT / "config/example").iterdir() if path.is_file())
    if existing_names := [path.name for path in examples if Path(path.name).exists()]:
        raise InputError(f"{' and '.join(existing_names)} would be overwritten, so nothing was written")
    for path in examples:
        shutil.copyfile(path, path.name)
    names = " and ".join(path.name for path in examples)
    print(f"Wrote {names}. Run: dgetlab --cores all --configfile study.yaml")


def _run_pack(options: argparse.Namespace) -> None:
    print(f"Wrote {pack(options.source, options.output)}")


def _run_redraw(options: argparse.Namespace) -> None:
    style = _read_style(options.style) if options.style else None
    print(f"Open {redraw(options.source, options.output, style)}")


def _run_clean(options: argparse.Namespace) -> None:
    result = clean_cache([*options.configs, *options.configfile], options.dry_run)
    for file in result.removed_files if options.dry_run else ():
        print(file)
    verb = "Would remove" if options.dry_run else "Removed"
    users = ", ".join([*map(str, result.sources), "the published results"])
    print(f"{verb} {len(result.removed_files)} cache entries ({result.byte_count / 1e6:,.1f} MB).")
    print(f"Kept the entries of {users}.")


def _read_style(file: Path) -> Style:
    raw_config = read_config_file(file)
    if "style" not in raw_config:
        raise InputError(f"{file} has no key `style`")
    try:
        return Style.model_validate(raw_config["style"])
    except pydantic.ValidationError as error:
        raise InputError(f"{file}: style: {format_validation_error(error, raw_config['style'])}") from None
