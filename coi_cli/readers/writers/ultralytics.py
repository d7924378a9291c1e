"""Ultralytics and YOLOv5, which log the loss's components but no total."""

from coi_cli.readers.options import ReadOptions
from coi_cli.readers.table import Table


def adapt(table: Table, options: ReadOptions) -> Table:
    names = {name.lower(): name for name in table.names}
    components = [names[n] for n in names if n.startswith("val/") and n.endswith("_loss")]
    if "val/box_loss" in names and "val/loss" not in names and len(components) > 1:
        return table.with_hints(default_val="+".join(components))
    return table
