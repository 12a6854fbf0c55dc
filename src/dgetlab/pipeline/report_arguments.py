"""The arguments of the stage that draws a study's report."""

from dgetlab.cache.jobs import JobArguments


class DrawArguments(JobArguments):
    claims_page: str | None  # the link to it, if the config has claims
