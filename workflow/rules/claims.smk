rule judge:
    """Judge the config's claims."""
    input:
        traces=context.lookup_input(paths.CLAIMS_REPORT, "traces"),
        checks=context.lookup_input(paths.CLAIMS_REPORT, "checks"),
        curves=context.lookup_input(paths.CLAIMS_REPORT, "curves"),
        outdated_marker=context.lookup_outdated_marker(paths.CLAIMS_REPORT),
    output:
        page=report(update(paths.CLAIMS_REPORT), caption=CAPTIONS / "claims.rst", category="Claims"),
        verdicts=update(paths.CLAIMS_TABLE),
    log:
        "logs/judge.log",
    priority: context.lookup_priority(paths.CLAIMS_REPORT)
    resources:
        mem_mb=2000,
        runtime=10,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "judge the claims"
    shell:
        f"{RUN_STAGE} judge"
        " --traces {input.traces:q} --checks {input.checks:q} --curves {input.curves:q}"
        " --output {output.page:q} 2> {log:q}"
