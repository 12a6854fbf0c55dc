rule tune:
    """Choose one method's settings on one set of shards, for a few objectives and networks."""
    input:
        shards=context.lookup_input(paths.TUNED, "shards"),
        optima=context.lookup_input(paths.TUNED, "optima"),
        user_files=context.lookup_user_files(paths.TUNED),
    output:
        settings=paths.TUNED,
    params:
        methods=context.lookup_parameter("methods"),
        objectives=context.lookup_parameter("objectives"),
        graphs=context.lookup_parameter("graphs"),
    log:
        "logs/tune/{dataset}/{split}/{method}.{key}.log",
    threads: context.thread_count
    priority: context.lookup_priority(paths.TUNED)
    resources:
        mem_mb=2000,
        runtime=240,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "tune {wildcards.method} on {wildcards.dataset}"
    shell:
        f"NUMBA_NUM_THREADS={{threads}} {RUN_MEASURED_STAGE} tune"
        " --shards {input.shards:q} --optima {input.optima:q}"
        " --methods {params.methods:q} --objectives {params.objectives:q} --graphs {params.graphs:q}"
        " --output {output.settings:q} 2> {log:q}"


rule simulate:
    """Run one method on one set of shards, for a block of seeds and a few objectives and networks."""
    input:
        shards=context.lookup_input(paths.RUNS, "shards"),
        settings=context.lookup_input(paths.RUNS, "settings"),
        optima=context.lookup_input(paths.RUNS, "optima"),
        user_files=context.lookup_user_files(paths.RUNS),
    output:
        traces=paths.RUNS,
    params:
        methods=context.lookup_parameter("methods"),
        objectives=context.lookup_parameter("objectives"),
        graphs=context.lookup_parameter("graphs"),
        seeds=context.lookup_parameter("seeds"),
    log:
        "logs/simulate/{dataset}/{split}/{method}.{key}.{seeds}.log",
    threads: context.thread_count
    priority: context.lookup_priority(paths.RUNS)
    resources:
        mem_mb=2000,
        runtime=240,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "simulate {wildcards.method} on {wildcards.dataset}, {wildcards.seeds}"
    shell:
        f"NUMBA_NUM_THREADS={{threads}} {RUN_MEASURED_STAGE} simulate"
        " --shards {input.shards:q} --settings {input.settings:q} --optima {input.optima:q}"
        " --methods {params.methods:q} --objectives {params.objectives:q} --graphs {params.graphs:q}"
        " --seeds {params.seeds:q} --output {output.traces:q} 2> {log:q}"


# Published outputs are marked `update`, so that Snakemake does not delete a file that a user has edited.
# Their paths hold no key, so `outdated_marker` makes Snakemake rerun their job if its key has changed.


rule aggregate:
    """Join a study's runs into tables."""
    input:
        runs=context.lookup_input(paths.TRACES, "runs"),  # may be too many for the command line
        outdated_marker=context.lookup_outdated_marker(paths.TRACES),
    output:
        traces=update(paths.TRACES),
        means=update("results/{study}/means.csv"),
        tuning=update("results/{study}/tuning.csv"),
        costs=update("results/{study}/cost_to_target.csv"),
    log:
        "logs/aggregate/{study}.log",
    priority: context.lookup_priority(paths.TRACES)
    resources:
        mem_mb=4000,
        runtime=30,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "aggregate the study {wildcards.study}"
    shell:
        f"{RUN_STAGE} aggregate"
        " --output {output.traces:q} 2> {log:q}"


rule draw:
    """Draw a study's figures and write its report."""
    input:
        traces=paths.TRACES,
        outdated_marker=context.lookup_outdated_marker(paths.STUDY_REPORT),
    output:
        page=report(update(paths.STUDY_REPORT), caption=CAPTIONS / "study.rst", category="Studies"),
        latex=update("results/{study}/cost_to_target.tex"),
        settings=update("results/{study}/settings.txt"),
        paragraph=update("results/{study}/settings.tex"),
        final_latex=update("results/{study}/final_values.tex"),
        final_values=update("results/{study}/final_values.csv"),
    params:
        claims_page=context.lookup_parameter("claims_page"),
    log:
        paths.DRAW_LOG,
    threads: lambda wildcards: context.count_drawing_processes(wildcards.study)
    priority: context.lookup_priority(paths.STUDY_REPORT)
    resources:
        mem_mb=2000,
        runtime=60,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "draw the study {wildcards.study}"
    shell:
        f"DGETLAB_PROCESSES={{threads}} {RUN_STAGE} draw"
        " --traces {input.traces:q} --claims_page {params.claims_page:q} --output {output.page:q} 2> {log:q}"


# Once this notebook exists it belongs to the user, and no rule has it as an output.
if context.plan and not os.path.exists(paths.EXPLORE_NOTEBOOK):
    TARGETS.append(paths.EXPLORE_NOTEBOOK)

    rule explore_notebook:
        """Write a notebook for users to work in."""
        input:
            source=WORKFLOW_ROOT / "workflow/notebooks/explore.py",
        output:
            notebook=paths.EXPLORE_NOTEBOOK,
        log:
            "logs/explore_notebook.log",
        localrule: True
        resources:
            mem_mb=500,
            runtime=5,
        conda:
            "../envs/dgetlab.yaml"
        message:
            "write {output.notebook}"
        shell:
            f"{LAUNCH} jupytext"
            " --quiet {input.source:q} --output {output.notebook:q} 2> {log:q}"
