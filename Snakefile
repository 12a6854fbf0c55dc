"""Download, partition, tune, simulate, aggregate, draw and judge. docs/pipeline.md explains the stages."""

from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/archive.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/claims.smk"
include: "workflow/rules/theory.smk"
include: "workflow/rules/paper.smk"


rule all:
    input:
        TARGETS,
    default_target: not context.is_module
    localrule: True
