"""Judge the claims again with the paper's Definitions 1 and 2 of a sample and a round."""

from collections.abc import Mapping, Sequence

import pandas as pd

from dgetlab.config.claims import ClaimConfig
from dgetlab.report.claims import judge_claims
from dgetlab.results.results import Results

# Definition 1 counts calls of the gradient oracle. Definition 2 allows one vector per round, so on one graph
# its rounds are proportional to the bits, and a ratio of bits is a ratio of such rounds.
COSTS_BY_DEFINITION = {"samples": "gradients", "rounds": "bits"}


def add_verdicts_by_definition(
    verdicts: pd.DataFrame, claims: Sequence[ClaimConfig], studies: Mapping[str, Results]
) -> pd.DataFrame:
    """Add the columns `ratio_by_definition` and `verdict_by_definition`.

    Args:
        verdicts: The result of `judge_claims(claims, studies)`.
        claims: The claims, with the costs of this project.
        studies: The results of their studies, by name.
    """
    redefined_claims = [
        claim.model_copy(update={"cost": COSTS_BY_DEFINITION.get(claim.cost, claim.cost)}) for claim in claims
    ]
    redefined_verdicts = judge_claims(redefined_claims, studies)
    return verdicts.assign(
        ratio_by_definition=redefined_verdicts.ratio, verdict_by_definition=redefined_verdicts.verdict
    )


def tabulate_changed_verdicts(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Count the comparisons whose verdict depends on the definitions, by claim, protocol and baseline."""
    headings = {
        "claim": "Claim",
        "protocol": "Protocol",
        "baseline": "Baseline",
        "verdict": "With our costs",
        "verdict_by_definition": "With the definitions",
    }
    changed_verdicts = verdicts[verdicts.verdict != verdicts.verdict_by_definition]
    counts = changed_verdicts.groupby(list(headings), sort=False).size()
    return counts.reset_index(name="Comparisons").rename(columns=headings)
