"""Format the text that ends a run: its warnings and pages, or the cause of each failure."""

from collections.abc import Sequence
from pathlib import Path

from dgetlab.cache.jobs import AnyJob

LOG_TAIL_LINE_COUNT = 8


def list_logs(start_time: float) -> list[Path]:
    """Return the jobs' log files that were modified at or after the Unix time `start_time`."""
    return [log for log in sorted(Path("logs").rglob("*.log")) if log.stat().st_mtime >= start_time]


def format_summary(publishing_jobs: Sequence[AnyJob], logs: Sequence[Path], messages: Sequence[str]) -> str:
    """Return the distinct warnings in `logs` and `messages`, then the existing pages of `publishing_jobs`."""
    first_outputs = [job.outputs[0] for job in publishing_jobs]
    pages = [output for output in first_outputs if output.endswith(".html") and Path(output).exists()]
    lines = [line for log in logs for line in log.read_text("utf-8", "replace").splitlines()]
    warnings = dict.fromkeys(line for line in [*lines, *messages] if line.startswith("warning: "))
    return "\n".join([*warnings, *(f"Open {page}" for page in sorted(pages, key=len))])


def format_failures(logs: Sequence[Path]) -> str:
    """Return the last lines of each log that holds an input error or a traceback."""
    sections = []
    for log in logs:
        text = log.read_text("utf-8", "replace")
        if "dgetlab: " in text or "Traceback" in text:
            sections += [f"From {log}:", *text.splitlines()[-LOG_TAIL_LINE_COUNT:]]
    return "\n".join(sections)
