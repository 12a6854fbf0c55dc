rule simulate_published:
    """Run the paper's methods on one of its problems, from the published start and row order."""
    input:
        shards=context.lookup_input(paths.PUBLISHED, "shards"),
    output:
        curves=paths.PUBLISHED,
    log:
        "logs/simulate_published/{experiment}/{dataset}.{objective}.{key}.log",
    threads: context.thread_count
    priority: context.lookup_priority(paths.PUBLISHED)
    resources:
        mem_mb=2000,
        runtime=30,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "simulate the published {wildcards.experiment} on {wildcards.dataset}, {wildcards.objective}"
    shell:
        f"NUMBA_NUM_THREADS={{threads}} {RUN_MEASURED_STAGE} simulate_published"
        " --shards {input.shards:q} --experiment {wildcards.experiment:q} --dataset {wildcards.dataset:q}"
        " --objective {wildcards.objective:q} --output {output.curves:q} 2> {log:q}"


# The config names these rules' files, so they are local: a cluster's job does not read the config.
for rule_name, figure_job in context.figure_jobs.items():

    rule:
        """Draw Figure 3, the ablation, or the paper's experiments in one setting."""
        name:
            rule_name
        input:
            traces=figure_job.inputs.get("traces", []),
            outdated_marker=context.lookup_outdated_marker(figure_job.outputs[0]),
        output:
            figures=declare_figures(figure_job.outputs),
        params:
            stage=figure_job.stage,
            first_figure=lambda wildcards, output: output[0],
        log:
            f"logs/{rule_name}.log",
        localrule: True
        priority: context.lookup_priority(figure_job.outputs[0])
        resources:
            mem_mb=2000,
            runtime=10,
        conda:
            "../envs/dgetlab.yaml"
        message:
            f"draw {figure_job.title}"
        shell:
            f"{RUN_STAGE}"
            " {params.stage} --traces {input.traces:q} --output {params.first_figure:q} 2> {log:q}"


if context.is_paper:

    rule paper_figures:
        """Build only the files in paper_figures/."""
        input:
            [file for job in context.figure_jobs.values() for file in job.outputs],
        localrule: True
