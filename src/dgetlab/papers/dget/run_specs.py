"""The arguments of the jobs that simulate. Their cache keys include this module, so it imports no drawing code."""

from typing import Literal

from dgetlab.cache.jobs import JobArguments

PublishedExperiment = Literal["figures", "ablation"]


class ExperimentArguments(JobArguments):
    name: str  # of one of the theory's experiments
    label: str = ""  # of the data set, for the experiment "real_data"


class PublishedRunArguments(JobArguments):
    experiment: PublishedExperiment
    dataset: str
    objective: str
