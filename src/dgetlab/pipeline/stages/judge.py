"""Judge the config's claims."""

from pathlib import Path

from dgetlab.cache import paths
from dgetlab.cache.jobs import Job
from dgetlab.cache.output_directory import OutputDirectory
from dgetlab.core.files import write_csv
from dgetlab.papers.dget.definitions import add_verdicts_by_definition
from dgetlab.papers.dget.page import PageAdditions, build_page_additions, list_figure_numbers
from dgetlab.pipeline.judge_arguments import JudgeArguments
from dgetlab.report.claims import judge_claims
from dgetlab.report.pages.claims import write_claims_page
from dgetlab.results.results import load_results


def run_stage(job: Job[JudgeArguments]) -> None:
    claims = job.arguments.claims
    studies = {Path(file).parent.name: load_results(file) for file in job.inputs["traces"]}
    verdicts = judge_claims(claims, studies)
    page_additions: PageAdditions = {}
    if page := job.arguments.dget:
        verdicts = add_verdicts_by_definition(verdicts, claims, studies).assign(figure=list_figure_numbers)
        page_additions = build_page_additions(page, studies, job.inputs["checks"], verdicts)
    with OutputDirectory(paths.RESULTS, job.stage).publish_files() as staging_directory:
        write_csv(staging_directory / "claims.csv", verdicts)
        write_claims_page(staging_directory / "report.html", verdicts, studies, **page_additions)
