THEORY_REPORT = "results/theory/theory_check.html"


rule experiment:
    """Run one of the experiments behind the theory checks."""
    input:
        shards=context.lookup_input(paths.EXPERIMENT, "shards"),
    output:
        runs=paths.EXPERIMENT,
    params:
        label=context.lookup_parameter("label"),
    log:
        "logs/experiment/{experiment}.{key}.log",
    threads: context.thread_count
    priority: context.lookup_priority(paths.EXPERIMENT)
    resources:
        mem_mb=2000,
        runtime=60,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "run the theory's experiment {wildcards.experiment}"
    shell:
        f"NUMBA_NUM_THREADS={{threads}} {RUN_MEASURED_STAGE} experiment"
        " --shards {input.shards:q} --name {wildcards.experiment:q} --label {params.label:q}"
        " --output {output.runs:q} 2> {log:q}"


rule check_theory:
    """Give each of the paper's statements a verdict, and execute the notebook that explains them."""
    input:
        experiments=context.lookup_input(THEORY_REPORT, "experiments"),
        outdated_marker=context.lookup_outdated_marker(THEORY_REPORT),
    output:
        page=report(update(THEORY_REPORT), caption=CAPTIONS / "theory.rst", category="Theory"),
        notebook=update("results/theory/theory_check.ipynb"),
        checks=report(update("results/theory/checks.csv"), caption=CAPTIONS / "checks.rst", category="Theory"),
        runs=update("results/theory/runs.parquet"),
    params:
        claims_page=context.lookup_parameter("claims_page"),
    log:
        "logs/check_theory.log",
    priority: context.lookup_priority(THEORY_REPORT)
    resources:
        mem_mb=2000,
        runtime=10,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "check the theory"
    shell:
        f"{RUN_STAGE} check_theory"
        " --experiments {input.experiments:q} --claims_page {params.claims_page:q}"
        " --output {output.page:q} 2> {log:q}"
