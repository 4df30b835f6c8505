"""The checks that a run must pass before its scores are published."""

from collections.abc import Iterator

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.examples.profile import saved_profile, usual_scored_share
from sparkml_axnn.scoring.tally import Tally


def arithmetic_faults(tally: Tally) -> Iterator[str]:
    if count := tally.rows["not_adding_up"]:
        yield (
            f"The contributions of {count:,} loans do not add up to their margins (gates.additivity). "
            f"The largest gap is {tally.largest_additivity_error:.3g}."
        )


def feed_faults(tally: Tally, bundle: Bundle) -> Iterator[str]:
    """Each check waits for `min_rows` rows that should have been filled, so a small batch trips none."""
    gates, profile, scored = bundle.config.gates, saved_profile(bundle), tally.rows["scored"]

    def is_emptied(filled: float, expected: float) -> bool:
        return expected >= gates.min_rows and filled <= (1 - gates.emptied) * expected

    usual, total = usual_scored_share(bundle), tally.rows["total"]
    ruled = {name: count for name, count in tally.set_aside.items() if name not in gates.ignore}
    considered = scored + sum(ruled.values())
    if usual is not None and is_emptied(scored, usual * considered):
        yield (
            f"{total - scored:,} of {total:,} rows meet a no_score rule, most of them on "
            f"'{max(ruled, key=ruled.__getitem__)}', against {1 - usual:.1%} in training (gates.emptied)."
        )
    for source in bundle.encoder.inputs:
        if source.name in gates.ignore or source.feature in gates.ignore:
            continue
        missing, unseen = tally.missing[source.name], tally.unseen[source.name]
        if profile and is_emptied(scored - missing, scored * (1 - (then := profile.features[source.feature].missing))):
            yield (
                f"'{source.name}' is empty in {missing:,} of {scored:,} rows, "
                f"against {then:.1%} in training (gates.emptied)."
            )
        if unseen >= max(gates.min_rows, gates.unseen * (scored - missing)):
            yield (
                f"'{source.name}' holds values that training never saw in {unseen:,} of {scored:,} rows (gates.unseen)."
            )
