"""A table with everything that a default fit must decide from all of its rows."""

import numpy as np
import pandas as pd


def orchards(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    farm, soil = rng.integers(0, 90, rows), rng.integers(0, 25, rows)
    rain = rng.random(rows).astype(np.float32)
    planted = np.datetime64("2020-01-01", "us") + rng.integers(0, 900, rows).astype("m8[D]")
    crop = np.sin(farm) + 2.0 * ((farm + soil) % 3 == 0) + 3 * rain + rng.normal(0, 0.3, rows)
    frame = pd.DataFrame(
        {
            "tree": rng.permutation(rows),
            "farm": [f"farm {it}" for it in farm],
            "soil": [f"soil {it}" for it in soil],
            "rain": np.where(rng.random(rows) < 0.1, np.nan, rain),
            "planted": planted,
            "plot": rng.integers(0, 150, rows),
            "care": rng.integers(0, 4, rows) * rng.random(rows),
            "crop": crop,
        }
    )
    frame["grade"] = np.array(["low", "fair", "high"])[np.digitize(crop, [1.5, 3.0])]
    frame["rank"] = np.digitize(crop, [1.5, 2.5, 3.5])
    # A level and a class that only the last rows have.
    frame.loc[rows - 12 :, ["farm", "grade"]] = ["late farm", "prize"]
    return frame


def only(frame, target):
    return frame.drop(columns=list({"crop", "grade", "rank"} - {target}))
