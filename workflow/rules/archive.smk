if context.obsolete_provenance_files:
    TARGETS.append(paths.ARCHIVE_MARKER)

    rule archive:
        """Move the files that an earlier version of this config made, and this one does not, to outdated/."""
        output:
            marker=temp(touch(paths.ARCHIVE_MARKER)),
        params:
            provenance_files=lambda wildcards: context.obsolete_provenance_files,
        log:
            "logs/archive.log",
        localrule: True
        priority: 9
        resources:
            mem_mb=100,
            runtime=1,
        conda:
            "../envs/dgetlab.yaml"
        message:
            "archive the outputs that the config no longer makes"
        shell:
            f"{LAUNCH} dgetlab.pipeline.stages.archive"
            " {params.provenance_files:q} 2> {log:q}"
