"""PyCaret's half of `benchmarks.winners`, for its own environment: `python pycaret_side.py TARGET KIND`."""

import json
import os
import sys
import time

import pandas as pd
from pycaret import classification, regression

# PyCaret's workers already fill the cores. LightGBM's own threads in each would slow it many times over.
os.environ["OMP_THREAD_LIMIT"] = "1"

target, kind = sys.argv[1:]
start = time.perf_counter()
training, unseen = pd.read_csv("training.csv"), pd.read_csv("unseen.csv")
library = classification if kind == "classify" else regression
library.setup(training, target=target, session_id=0, verbose=False, html=False)
# On hundreds of columns and ten classes, scikit-learn's exact gradient boosting takes over an hour.
left_out = ["gbc"] if training.shape[1] > 500 else None
sort = "Accuracy" if kind == "classify" else "RMSE"
winner = library.compare_models(exclude=left_out, sort=sort, verbose=False)
predicted = library.predict_model(library.finalize_model(winner), unseen, round=10)["prediction_label"]
answer = {"winner": type(winner).__name__, "seconds": time.perf_counter() - start}
print(json.dumps(answer | {"predicted": predicted.tolist()}))
