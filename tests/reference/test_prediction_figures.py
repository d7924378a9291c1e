import json

import pandas as pd
import pytest
from helpers import needs

from coi_cli import predict_check, predict_features, read_records


def test_treebank_counts(reference):
    needs("conllu")
    folder = reference / "treebanks"
    (train,) = folder.glob("*/*train.conllu")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        row = predict_features(*folder.glob(f"*/{name}"), against=train).iloc[0]
        for key in expected.keys() - {"repo", "tag", "commit"}:
            if key.endswith("_before_after"):
                found = [row[key.replace("before_after", side)] for side in ("before", "after")]
            else:
                found = round(
                    row[key.removesuffix("_vs_train")], 4 if key == "tags_per_word" else 2
                )
            assert found == expected[key], (name, key)


@pytest.mark.parametrize(
    ("name", "target", "ids", "logged"),
    [
        ("wiki", "BLEU", ["Source", "Target"], 2.50),
        ("tsfmt", "BLEU", ["Source lang", "Transfer lang", "Target lang"], 0.0143),
        ("tsfparsing", "Accuracy", ["Target lang", "Transfer lang"], 6.24),
        ("tsfel", "Accuracy", ["Target lang", "Transfer lang"], 0.0782),
        ("monomt", "BLEU", ["Source Language", "Target Language"], 0.0618),
    ],
)
def test_published_errors(reference, name, target, ids, logged):
    needs("xgboost")
    table = pd.read_csv(reference / "records" / f"data_{name}.csv").dropna()
    derived = [column for column in table if column in ("Rank", f"{target} level")]
    leaks = read_records(table, target, ids=ids).notices
    assert ("`drop='Rank'`" in "".join(leaks)) == bool(derived)
    records = read_records(table, target, ids=ids, drop=derived)
    assert records.notices == []
    errors = predict_check(records, repeats=3 if len(table) < 500 else 1).set_index("method")[
        "rmse"
    ]
    assert errors["xgboost"] == pytest.approx(logged, rel=0.11)
    assert errors["default"] < min(logged, errors["xgboost"])
