"""Read the trees that Treelite has converted."""

from typing import Any

import numpy as np

from sparkml_axnn.training.importing.foreign import with_sets_on_the_right
from sparkml_axnn.trees.preorder import LinkedTrees, join_trees

_CATEGORICAL = 2  # Treelite's node type


def linked_trees(model: Any, n_trees: int, scale: float) -> LinkedTrees:
    """The first `n_trees`, with leaves times `scale`. Numeric splits go left at <=, as in LightGBM and scikit-learn."""
    return join_trees([_linked(model.get_tree_accessor(index), scale) for index in range(n_trees)])


def _linked(accessor: Any, scale: float) -> LinkedTrees:
    field = accessor.get_field
    left, value = field("cleft").astype(np.int64), field("leaf_value").copy()
    if len(shares := field("leaf_vector")):  # A classifying forest's leaves hold each class's share.
        value[left < 0] = shares[field("leaf_vector_begin")[left < 0] + 1]
    codes, starts, stops = field("category_list"), field("category_list_begin"), field("category_list_end")
    categorical = np.flatnonzero(field("node_type") == _CATEGORICAL).tolist()
    tree = LinkedTrees(
        roots=np.array([0]),
        left=left,
        right=field("cright").astype(np.int64),
        column=field("split_index").astype(np.int64),
        threshold=field("threshold").copy(),
        missing_right=field("default_left") == 0,
        value=value * scale,
        cover=next((own for own in map(field, ("sum_hess", "data_count")) if len(own)), np.ones(len(left))) * 1.0,
        right_categories={node: codes[starts[node] : stops[node]].copy() for node in categorical},
    )
    lists_right = field("category_list_right_child")
    return with_sets_on_the_right(tree, [node for node in categorical if not lists_right[node]])
