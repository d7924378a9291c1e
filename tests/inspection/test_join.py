import pytest

CURVES = "run,val_loss\n007,2\n007,1\nb,1\nb,2\nc,nan\n"


def test_every_run_and_every_setting_is_kept(coi, write):
    settings = write("settings.csv", "run_id,lr,points\n007,0.1,5\nc,9,5\nd,0.2,6\n")
    table = coi("runs", "--join", settings, stdin=CURVES.encode()).table.set_index("run")
    assert table["oracle"].fillna(0).to_dict() == {"007": 2, "b": 1, "c": 0, "d": 0}
    assert table["lr"].fillna(0).tolist() == [0.1, 0, 9, 0.2]
    assert table["verdict"][["c", "d"]].tolist() == ["fewer than 2 points", "not run"]
    assert table["points_setting"]["d"] == 6


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("lr,x\n1,2\n", "run names"),
        ("run,lr\nb,1\nb,2\n", "more than once"),
        ("run,lr\n7,1\n", "007"),
    ],
)
def test_settings_that_cannot_be_matched_are_refused(coi, write, settings, cause):
    coi("runs", "--join", write("settings.csv", settings), stdin=CURVES.encode()).refused(cause)
