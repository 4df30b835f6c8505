"""A SLIM tree, and its leaves' effects."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from sparkml_axnn.diagnostics.slim import Slim
from sparkml_axnn.plots.lines import curves
from sparkml_axnn.plots.style import page, styled, unit, wrapped


@styled
def slim_tree(slim: Slim) -> Figure:
    """From left to right, so that long conditions fit."""
    nodes = slim.nodes
    spots: dict[int, tuple[int, float]] = {}  # by node: its depth and its line
    children = nodes.dropna(subset="parent").groupby("parent")["node"].agg(list)

    def lay_out(node: int, depth: int, line: int) -> int:
        """Returns the next free line."""
        own, first = children.get(node, []), line
        for child in own:
            line = lay_out(child, depth + 1, line)
        spots[node] = depth, sum(spots[child][1] for child in own) / 2 if own else first
        return line if own else line + 1

    n_leaves = lay_out(0, 0, 0)
    n_levels = 1 + max(depth for depth, _ in spots.values())
    note = f"Held-out R² is {slim.fidelity:.3f}, against {slim.main_effects_fidelity:.3f} with no split."
    note += f" Means are in {unit(nodes)}."
    figure = page("SLIM surrogate tree", 0.85 * n_leaves, nodes, note)
    axes = figure.subplots()
    for node in nodes.itertuples():
        (x, y), is_leaf, condition = spots[node.node], node.node not in children, node.rule
        if pd.notna(node.parent):
            parent_x, parent_y = spots[node.parent]
            axes.plot([parent_x, parent_x, x], [parent_y, y, y], color="#999999", linewidth=1)
            condition = node.rule.removeprefix(f"{nodes['rule'][node.parent]} and ")
        figures = f"{node.share:.0%} of weight, mean {node.mean:.3g}\nR² {node.fidelity:.3f}"
        text = f"{node.node}: {wrapped(condition, 130 // n_levels)}\n{figures}"
        box = {"boxstyle": "round,pad=0.4", "facecolor": "#DCECF7" if is_leaf else "white", "edgecolor": "#0072B2"}
        axes.text(x, y, text, ha="center", va="center", size=8, bbox=box)
    axes.set(xlim=(-0.4, n_levels - 0.5), ylim=(n_leaves - 0.5, -0.5))
    axes.set_axis_off()
    return figure


def slim_effects(slim: Slim, features: Sequence[str] | None = None) -> Figure:
    """For the six most important features, unless some are named. Curves differ where a feature interacts."""
    effects = slim.effects
    if features is None:
        own = effects.drop_duplicates(["node", "feature"])
        weighted = own["importance"] * own["node"].map(slim.nodes["share"])
        features = list(weighted.groupby(own["feature"]).sum().nlargest(6).index)
    figure = curves({f"node {node}": own for node, own in effects.groupby("node")}, features)
    figure.suptitle("Effects in each SLIM leaf", x=0.01, ha="left", fontsize=12, fontweight="bold")
    return figure
