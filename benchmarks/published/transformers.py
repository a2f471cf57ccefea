"""RecTools' SASRec and HSTU, an epoch at a time. This runs in the peers' environment.

As in their papers, they learn from the validation split's rows, and get the whole history as input
for the test. The sets have no times, so HSTU has only its relative positions.
"""

import logging
import time

import pandas as pd
import torch
from pytorch_lightning import seed_everything
from rectools.dataset import Dataset
from rectools.models import HSTUModel, SASRecModel
from rectools.models.nn.transformers.lightning import TransformerLightningModule

LONG = {"session_max_len": 200, "n_factors": 50, "dropout_rate": 0.2, "batch_size": 128}
"""For ML-1M, as in Kang and McAuley (2018) and the base model of Zhai and colleagues (2024)."""
SHORT = {"session_max_len": 50, "n_factors": 64, "dropout_rate": 0.5, "batch_size": 256}
"""For the Amazon sets, as is usual in the sequential papers."""
PATIENCE = 20
"""A run has converged after so many epochs with no better validation figure."""


class SoftmaxWithoutPadding(TransformerLightningModule):
    """RecTools' full softmax loss, without the logits of padding that it computes and drops."""

    def training_step(self, batch, batch_idx):
        network, is_real = self.torch_model, batch["y"] != 0
        items = network.item_model.get_all_embeddings()
        sessions = network.encode_sessions(batch, items)[is_real]
        logits = network.similarity_module(sessions, items)
        logits = logits if self.logits_t == 1 else logits / self.logits_t
        return torch.nn.functional.cross_entropy(logits, batch["y"][is_real])


def new_model(peer, rows):
    settings = (LONG if len(rows) > 50 * rows.user_id.nunique() else SHORT) | {
        "n_blocks": 2,
        "n_heads": 1,
        "loss": "softmax",
        "epochs": 10_000,  # RecTools will not load a checkpoint from past this.
        "lightning_module_type": SoftmaxWithoutPadding,
    }
    if peer == "sasrec":
        return SASRecModel(**settings)
    temperature = {"logits_t": 0.05}
    return HSTUModel(**settings, relative_time_attention=False, lightning_module_kwargs=temperature)


def dataset_of(rows):
    times = pd.to_datetime(rows.position, unit="s")
    return Dataset.construct(rows.drop(columns="position").assign(weight=1.0, datetime=times))


def run(peer, protocol, test, result, save, seconds, checkpoint):
    """Train until converged, or for `seconds` in all, going on from the checkpoint if any.

    The curve has (processor seconds of training alone, validation figure, test figure) by epoch.
    """
    logging.disable(logging.INFO)
    splits = protocol.validation(test.rows), test
    datasets, curve = [dataset_of(split.rows) for split in splits], result.setdefault("curve", [])
    seed_everything(len(curve))
    model = new_model(peer, test.rows)
    if curve:
        model = type(model).load(checkpoint)

    def figure_of(split, dataset):
        listed = model.recommend(split.wanted.index, dataset, protocol.n, filter_viewed=True)
        return protocol.judge(listed.groupby("user_id").item_id.agg(list).to_dict(), split)

    while time.process_time() < seconds and not result.get("converged"):
        started = time.process_time()
        model.fit_partial(datasets[0], min_epochs=1, max_epochs=1)
        trained = time.process_time() - started + (curve[-1][0] if curve else 0)
        curve.append((trained, *(figure_of(*own) for own in zip(splits, datasets, strict=True))))
        best = max(range(len(curve)), key=lambda epoch: curve[epoch][1])
        result.update(
            label={"sasrec": "SASRec", "hstu": "HSTU"}[peer],
            figure=curve[best][2],
            seconds=curve[best][0],
            settings=f"epoch {best + 1} of {len(curve)}",
            converged=len(curve) - best > PATIENCE,
        )
        model.save(checkpoint)
        save("epoch {}, {:.0f} s: validation {:.4f}, test {:.4f}".format(len(curve), *curve[-1]))
