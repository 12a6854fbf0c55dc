"""The arguments of `judge`. They import the config's models, which must stay out of the code digest of `draw`."""

from dgetlab.cache.jobs import JobArguments
from dgetlab.config.claims import ClaimConfig
from dgetlab.papers.dget.report_specs import PageSpec


class JudgeArguments(JobArguments):
    claims: list[ClaimConfig]
    dget: PageSpec | None
