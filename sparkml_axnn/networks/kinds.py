"""From a worker's shard to each kind's predictor."""

from typing import Any

import numpy as np

from sparkml_axnn.config.networks import AxNNSettings, FFNNSettings, GAMnetSettings, NetworkSettings, XNNSettings
from sparkml_axnn.mlp.network import Mlp
from sparkml_axnn.networks.axnn import Search
from sparkml_axnn.networks.bank import Bank, joined
from sparkml_axnn.networks.design import Design
from sparkml_axnn.networks.export import to_predictor
from sparkml_axnn.networks.ffnn import new_ffnn
from sparkml_axnn.networks.learners import Learners
from sparkml_axnn.networks.loop import Loop
from sparkml_axnn.networks.shard import Shard
from sparkml_axnn.predictor import Predictor, digest


def fit_network(settings: NetworkSettings, design: Design, shard: Shard, seed: int) -> tuple[Predictor, dict[str, Any]]:
    """`settings` are completed. Also returns what the manifest should record."""
    assert settings.batch_size
    assert settings.learning_rate
    rng, own_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1, shard.team.rank])
    optimizer = settings.optimizer if isinstance(settings, FFNNSettings) else "adam"
    loop = Loop(shard, optimizer, settings.batch_size, settings.l2, own_rng)
    if isinstance(settings, FFNNSettings):
        network = new_ffnn(len(design.curves), settings, rng)
        arrays = loop.fit(network, shard.first_margin(), settings.steps, settings.learning_rate).trained
        shard.team.check_agreement(digest(None, arrays))
        arrays[1] = design.on_curves(arrays[1]).astype(np.float32)
        layers = [np.vstack(arrays[index : index + 2]) for index in range(0, len(arrays), 2)]
        return Mlp(design.table, design.column, layers, settings.activation, shard.centre, shard.spread), {}
    learners = Learners(loop, design, settings.learning_rate, rng, np.ones(len(design.curves), np.bool_))
    bank, record = _fit_ridges(settings, learners)
    shard.team.check_agreement(digest(None, bank))
    return to_predictor(bank.times(shard.spread), design, shard.centre), record


def _fit_ridges(settings: NetworkSettings, learners: Learners) -> tuple[Bank, dict[str, Any]]:
    offset = learners.loop.shard.first_margin()
    if isinstance(settings, AxNNSettings):
        search = Search(learners, settings)
        return joined(search.run(offset) or [learners.new_gamnet(1)]), {"history": search.history}
    if isinstance(settings, XNNSettings):
        return learners.fit(learners.new_xnn(settings.ridges, settings.units), offset, settings.steps, settings), {}
    assert isinstance(settings, GAMnetSettings)
    return learners.fit(learners.new_gamnet(settings.units), offset, settings.steps), {}
