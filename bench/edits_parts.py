"""What matching and the network each give to the projects of `edits`, and how good the network's answers are there.

Only a build with debug assertions can leave a part out, so set `CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS=true`.
"""

import json
import shutil
import statistics
from dataclasses import replace
from functools import partial
from pathlib import Path

from common import run, say, table
from corpus import paa_version, remembered
from edits import RELEASES, Comparison, kept

# What `PAA_TEST_WITHOUT` is for each column.
WITHOUT = {"Nothing": "matching,network", "Matching": "network", "Network": "matching"}
MODELS = ["baseline", "shipped", "retrained"]
# By question, the number of queries and the Brier score of each of the models.
Scores = dict[str, dict[str, float]]


def stale_without(comparison: Comparison, parts: str) -> float:
    say(f"{comparison.later.program.name}: without {parts}")
    whole = comparison.frozen_build("stale")
    build = replace(
        whole, folder=whole.folder.with_name("part"), env={**whole.env, "PAA_TEST_WITHOUT": parts}
    )
    comparison.later.build(build)
    return comparison.over_clangs(build)


def shares_kept(comparison: Comparison) -> list[float]:
    figures, shares = comparison.with_paa_pgo(), []
    for parts in WITHOUT.values():
        file = comparison.later.folder / f"{comparison.paa_folder}-without-{parts}.json"
        shares.append(kept({**figures, "stale": remembered(file, partial(stale_without, comparison, parts))}))
    return [*shares, kept(figures)]


def scores_of(comparison: Comparison) -> Scores:
    stores = map(comparison.store, [comparison.earlier, comparison.later])
    scores: Scores = json.loads(run(["paa-train", "compare", *stores]))
    return scores


def pooled(all_scores: list[Scores], question: str) -> list[object]:
    scores = [own[question] for own in all_scores]
    queries = sum(own["queries"] for own in scores)
    means = [sum(own[model] * own["queries"] for own in scores) / max(queries, 1) for model in MODELS]
    return [queries, *(f"{mean:.4f}" for mean in means)]


def benchmark(names: list[str]) -> None:
    plugin = Path(str(shutil.which("paa-cc"))).resolve().with_name("paa-pass")
    if b"PAA_TEST_WITHOUT" not in plugin.read_bytes():
        say("edits-parts is skipped: it needs CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS=true")
        return
    chosen = [own for own in RELEASES if not names or own.later.name in names]
    labels = [own.later.name + "*" * own.is_developed_on for own in chosen]
    comparisons = [Comparison(own, paa_version(with_training=True)) for own in chosen]
    shares = [shares_kept(own) for own in comparisons]
    shares.append([statistics.fmean(column) for column in zip(*shares, strict=True)])
    rows = [
        [label, *(f"{share:.0%}" for share in own)]
        for label, own in zip([*labels, "**mean**"], shares, strict=True)
    ]
    table("The share of a fresh profile's saving that is kept", ["Project", *WITHOUT, "Both"], rows)

    scores = [scores_of(own) for own in comparisons]
    of_branches = [[label, *pooled([own], "branch")] for label, own in zip(labels, scores, strict=True)]
    header = ["Project", "Branches", "LLVM", "Shipped", "Retrained"]
    table("Brier scores on the branches of edited and new functions", header, of_branches)
    of_questions = [[question, *pooled(scores, question)] for question in scores[0]]
    header = ["Question", "Queries", "LLVM or a constant", "Shipped", "Retrained"]
    table("Each question, in all these projects", header, of_questions)
