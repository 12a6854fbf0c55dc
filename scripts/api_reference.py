"""List the public names by topic, as the directives from which mkdocstrings renders the API reference."""

import inspect
from collections.abc import Callable

import dgetlab as dl
from dgetlab.methods import METHODS

# The heading of each package or module. The most specific one applies, and the page has them in this order.
HEADINGS = {
    "simulation": "Simulating and measuring",
    "pipeline": "Running a study",
    "tuning": "Tuning",
    "data": "Data",
    "problem": "Objectives and models",
    "network": "Networks",
    "core.clock": "Time",
    "methods": "Methods",
    "analysis": "Comparing",
    "results": "Stored results",
    "report": "Figures and packs",
    "results.style": "Figures and packs",
    "compiled": "Functions for your own objective",
    "core.errors": "Errors and warnings",
}
CLASSES_WITH_MEMBERS = (
    "Channel",
    "Dataset",
    "Model",
    "Network",
    "Oracle",
    "Problem",
    "Results",
    "Run",
    "Shards",
)
CLASSES_WITHOUT_CONSTRUCTOR = ("Channel", "Compressor", "Method", "Oracle", "Results", "State", "Tuned")


def format_api_reference() -> str:
    members = {name: getattr(dl, name) for name in dl.__all__}
    names = {
        name for name, member in members.items() if inspect.isclass(member) or inspect.isfunction(member)
    }
    sections: dict[str, list[str]] = {heading: [f"## {heading}"] for heading in HEADINGS.values()}
    for name in [*sorted(names - METHODS.keys()), *METHODS]:
        sections[find_heading(members[name].__module__)].append(format_entry(name, members[name]))
    return "\n\n".join(paragraph for section in sections.values() for paragraph in section)


def find_heading(module_name: str) -> str:
    prefixes = [prefix for prefix in HEADINGS if f"{module_name}.".startswith(f"dgetlab.{prefix}.")]
    if not prefixes:
        raise KeyError(
            f"{module_name} defines a public name, but HEADINGS has no entry for it or its package"
        )
    return HEADINGS[max(prefixes, key=len)]


def format_entry(name: str, definition: Callable[..., object]) -> str:
    """Return the directive for one public class or function."""
    if not definition.__doc__:
        raise ValueError(f"dl.{name} is public, but has no docstring")
    options = []
    if name in CLASSES_WITH_MEMBERS:
        options.append("members: null")
    if name in CLASSES_WITHOUT_CONSTRUCTOR:
        options.append("merge_init_into_class: false")
    if fields := getattr(definition, "__pydantic_fields__", None):
        # Static analysis finds no constructor here, so the fields show the defaults.
        options.append(f"members: [{', '.join(fields)}], inherited_members: true, show_if_no_docstring: true")
        options.append("docstring_options: {warn_unknown_params: false, warn_missing_types: false}")
    return f"::: dgetlab.{name}" + (f"\n    options: {{{', '.join(options)}}}" if options else "")
