"""Draw the diagnostics' tables. Each function returns a matplotlib Figure; `savefig` writes it in any format.

Where a function takes `tables`, that is one table, or several by the names of their models.
"""

from sparkml_axnn.plots.bars import importance, loan
from sparkml_axnn.plots.lines import curves, pair_curves
from sparkml_axnn.plots.maps import heat_map
from sparkml_axnn.plots.search import search_progress, search_settings
from sparkml_axnn.plots.surrogate import slim_effects, slim_tree

__all__ = [
    "curves",
    "heat_map",
    "importance",
    "loan",
    "pair_curves",
    "search_progress",
    "search_settings",
    "slim_effects",
    "slim_tree",
]
