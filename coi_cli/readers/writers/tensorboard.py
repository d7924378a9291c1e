"""TensorBoard's writers, which spread one run over several folders."""

from pathlib import Path

from coi_cli.column_names import SPLITS, normalise
from coi_cli.readers.assembly.series import Owner, Series
from coi_cli.readers.formats.event_files import read_scalars
from coi_cli.readers.source import Source


def read(source: Source) -> list[Series]:
    columns, notices = read_scalars(source)
    folder = source.path.parent
    owner, prefix = Owner(folder, secondary=True), ""
    if _names_a_split(folder, list(columns)):
        owner, prefix = Owner(folder.parent, secondary=True), f"{folder.name.rpartition('_')[2]}/"
    return [
        Series(owner, prefix + tag, steps, values, stamps, notices=notices)
        for tag, (steps, values, stamps) in columns.items()
    ]


def _names_a_split(folder: Path, tags: list[str]) -> bool:
    """Keras and CatBoost write to train/ and validation/; PyTorch's add_scalars to Loss_val/."""
    start, _, last = folder.name.rpartition("_")
    if last.lower() not in SPLITS:
        return False
    if start:
        return all(normalise(tag) == normalise(start) for tag in tags)
    # A run that happens to be in a folder named train has both splits in its own tags.
    own = {SPLITS[word] for tag in tags for word in normalise(tag).split() if word in SPLITS}
    return own <= {SPLITS[last.lower()]}
