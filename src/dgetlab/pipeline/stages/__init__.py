"""One module per Snakemake rule. `pipeline.run_job` calls its function `run_stage`."""
