rule download:
    """Download a file with a pinned checksum."""
    output:
        data=paths.DOWNLOAD,
    params:
        url=context.lookup_parameter("url"),
        sha256=context.lookup_parameter("sha256"),
    log:
        "logs/download/{dataset}.{key}.log",
    localrule: True  # compute nodes often have no network
    priority: context.lookup_priority(paths.DOWNLOAD)
    resources:
        mem_mb=500,
        runtime=60,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "download {wildcards.dataset}"
    shell:
        f"{RUN_STAGE} download"
        " --url {params.url:q} --sha256 {params.sha256:q} --output {output.data:q} 2> {log:q}"


rule parse:
    """Read a data set's files, once for all its partitions."""
    input:
        # A directory has one file per node, which may be too many for the command line.
        data=context.lookup_data_files(paths.PARSED),
    output:
        rows=paths.PARSED,
    params:
        dataset=context.lookup_parameter("dataset"),
    log:
        "logs/parse/{dataset}.{key}.log",
    priority: context.lookup_priority(paths.PARSED)
    resources:
        mem_mb=4000,
        runtime=30,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "parse {wildcards.dataset}"
    shell:
        f"{RUN_STAGE} parse"
        " --dataset {params.dataset:q} --output {output.rows:q} 2> {log:q}"


rule partition:
    """Partition a data set's rows among the nodes."""
    input:
        parsed=context.lookup_input(paths.SHARDS, "parsed"),
        user_files=context.lookup_user_files(paths.SHARDS),
    output:
        shards=paths.SHARDS,
    params:
        scheme=context.lookup_parameter("scheme"),
        nodes=context.lookup_parameter("nodes"),
    log:
        "logs/partition/{dataset}/{split}.log",
    priority: context.lookup_priority(paths.SHARDS)
    resources:
        mem_mb=4000,
        runtime=30,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "partition {wildcards.dataset}"
    shell:
        f"{RUN_STAGE} partition"
        " --parsed {input.parsed:q} --scheme {params.scheme:q} --nodes {params.nodes:q}"
        " --output {output.shards:q} 2> {log:q}"


rule solve:
    """Find a convex objective's optimum on one set of shards, for the metrics that compare with it."""
    input:
        shards=paths.SHARDS,
        user_files=context.lookup_user_files(paths.OPTIMUM),
    output:
        optimum=paths.OPTIMUM,
    params:
        objective_name=context.lookup_parameter("objective_name"),
    log:
        "logs/solve/{dataset}/{split}/{objective}.{key}.log",
    priority: context.lookup_priority(paths.OPTIMUM)
    resources:
        mem_mb=2000,
        runtime=120,
    conda:
        "../envs/dgetlab.yaml"
    message:
        "solve {wildcards.objective} on {wildcards.dataset}"
    shell:
        f"{RUN_MEASURED_STAGE} solve"
        " --shards {input.shards:q} --objective_name {params.objective_name:q}"
        " --output {output.optimum:q} 2> {log:q}"
