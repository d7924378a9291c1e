"""A Lightning job. Run as a script, it trains in two processes that see different losses."""

import sys
from pathlib import Path

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger
from tiny_models import examples, network
from torch.utils.data import DataLoader, TensorDataset

from coi_cli.live.lightning import CoiStopping


class Model(LightningModule):
    def __init__(self, script=None, **logging):
        """`script` maps the module to validation metrics, in place of the real loss."""
        super().__init__()
        self.network, self.script, self.logging, self.seen = network(), script, logging, []

    def loss(self, batch):
        return torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])

    def training_step(self, batch):
        loss = self.loss(batch)
        self.log("train_loss", loss, **self.logging)
        return loss

    def validation_step(self, batch):
        self.log_dict(self.script(self) if self.script else {"val_loss": self.loss(batch)})
        if not self.trainer.sanity_checking:
            self.seen.append(self.loss(batch).item())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.005)

    def train_dataloader(self):
        return DataLoader(TensorDataset(*map(torch.tensor, examples()[:2])), batch_size=8)

    def val_dataloader(self):
        return DataLoader(TensorDataset(*map(torch.tensor, examples()[2:])), batch_size=64)


def make_trainer(folder, *callbacks, **more):
    usual = {"max_epochs": 80, "log_every_n_steps": 3, "logger": CSVLogger(folder, version=0)}
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return Trainer(default_root_dir=folder, callbacks=list(callbacks), **(usual | quiet | more))


if __name__ == "__main__":
    folder, callback = Path(sys.argv[1]), CoiStopping("patience:n=3")
    trainer = make_trainer(folder, callback, devices=2, strategy="ddp")
    # The second rank keeps improving, and alone would never stop.
    trainer.fit(Model(lambda m: {"val_loss": 1 - 0.01 * m.current_epoch * m.global_rank}))
    (folder / f"rank{trainer.global_rank}").write_text(str(callback.stopped_epoch))
