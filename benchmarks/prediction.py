"""`coi predict` on Xia et al.'s records, and the language distances against their tables."""

import numpy as np
import pandas as pd

import coi_cli
from benchmarks.measure import call, coi, compare

DERIVED = ["Rank", "* level"]
# The scores, the ids, what is dropped, and the factor that makes a score a percentage.
SINGLE = {
    "wiki": ("BLEU", ["Source", "Target"], [], 1),
    "monomt": ("BLEU", ["Source Language", "Target Language"], [], 100),
    "tsfmt": ("BLEU", ["Source lang", "Transfer lang", "Target lang"], DERIVED, 100),
    "tsfparsing": ("Accuracy", ["Target lang", "Transfer lang"], DERIVED, 1),
    "tsfel": ("Accuracy", ["Target lang", "Transfer lang"], DERIVED, 100),
}
SEVERAL = {
    "bli2": (slice(3, 5), ["Source Language Code", "Target Language Code"], [], 1),
    "ma": (slice(-6, None), ["language", "language code"], ["* freq"], 1),
    "ud": (slice(-25, None), ["Language"], ["* freq"], 1),
}


def read(data, name):
    targets, ids, drop, factor = (SINGLE | SEVERAL)[name]
    table = pd.read_csv(data / "records" / f"data_{name}.csv").rename(columns=str.strip)
    table = table.dropna() if name == "wiki" else table
    targets = [targets] if name in SINGLE else list(table.columns[targets])
    table[targets] *= factor
    return coi_cli.read_records(table, targets, ids=ids, drop=drop)


def xgboost_alone(records):
    import xgboost

    inputs, scores = (records.table[own].to_numpy(float) for own in (records.features, "BLEU"))
    for fold in range(5):
        seen = np.arange(len(scores)) % 5 != fold
        model = xgboost.XGBRegressor(learning_rate=0.1, max_depth=10, n_estimators=100)
        model.fit(inputs[seen], scores[seen])


def run(data, scratch):
    if data is None:
        print("This needs --data.")
        return
    flags = "--target=BLEU,--id=Source lang,--id=Transfer lang,--drop=Rank,--drop=* level"
    check = coi("predict", "check", data / "records" / "data_tsfmt.csv", *flags.split(","))
    compare(
        "tsfmt: check / its XGBoost fits", check, call(xgboost_alone, read(data, "tsfmt")), "<= 4"
    )

    for name in SINGLE | SEVERAL:
        errors = coi_cli.predict_check(read(data, name), repeats=3)
        print(name, *(f"{row.method} {row.rmse:.2f}," for row in errors.itertuples()), flush=True)
    for name, hold_out in [*((name, None) for name in SINGLE), ("tsfmt", "Source lang")]:
        table = coi_cli.predict_calibration(read(data, name), hold_out=hold_out)
        for method, own in table.groupby("method", sort=False):
            print(
                f"{name}, {hold_out or 'rows'} held out, {method}: coverage "
                f"{own['coverage'].round(3).tolist()}, error {own['calibration_error'].mean():.3f}",
                flush=True,
            )

    pairs = pd.read_csv(data / "records" / "uriel_comparison.csv")
    found = [
        coi_cli.predict_features(language=row.a, against_language=row.b)[row.distance][0]
        for row in pairs.itertuples()
    ]
    errors = (pairs["nlperf"] - found).abs().groupby(pairs["distance"])
    print(errors.agg(["mean", "median", "max"]).round(3).to_string())
