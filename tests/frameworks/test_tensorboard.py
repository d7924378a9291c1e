import pytest
from helpers import needs

from coi_cli import read_curves


@pytest.mark.parametrize("library", ["torch.utils.tensorboard", "tensorboardX"])
@pytest.mark.parametrize(
    ("chart", "train", "val"),
    [
        ("Loss", "train", "val"),
        ("loss", "train_loss", "val_loss"),
        ("charts/loss", "train", "validation"),
        ("Training vs. Validation Loss", "Training", "Validation"),
    ],
)
def test_add_scalars_is_one_run_with_both_series(library, chart, train, val, tmp_path):
    with needs(library).SummaryWriter(str(tmp_path)) as writer:
        for step in range(4):
            writer.add_scalars(chart, {train: 8 - step, val: 9 - step}, step)
            writer.add_scalars("Accuracy", {"train": step / 8, "val": step / 9}, step)
    (run,) = read_curves(tmp_path)
    assert (run.train.tolist(), run.val.tolist()) == ([8, 7, 6, 5], [9, 8, 7, 6])
