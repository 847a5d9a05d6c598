"""The published figures that several notebooks compare with. Scores are fractions."""

import numpy as np
import pandas as pd

# Sanaei and Javanmard Alitappeh. These are the figures in its text; its tables were not available.
TRANSFORMER = {
    "Accuracy": 0.644,
    "Balanced accuracy": 0.654,
    "Top-3 accuracy": 0.867,
    "Top-5 accuracy": 0.931,
    "One-vs-rest AUC": 0.958,
    "Errors recovered in the top 3": 0.626,
    "Errors recovered in the top 5": 0.805,
}

# Dikaios, Tables 4 and 5: by split and by whether Tomek links were removed, each model's four scores in percent.
SPINN_MODELS = ["Decision tree", "k-nearest neighbours", "SVM", "XGBoost", "Deep network", "SPINN"]
_SCORE_NAMES = ["Accuracy", "Precision", "Recall", "F-score"]
SPINN_SCORES = {
    key: pd.DataFrame(np.array(text.split(), int).reshape(6, 4) / 100, SPINN_MODELS, _SCORE_NAMES)
    for key, text in {
        ("90/10", False): "46 48 38 40   44 44 35 33   60 64 47 50   66 64 56 58   69 66 57 59   71 74 62 65",
        ("80/20", False): "45 45 36 38   43 45 33 32   60 63 47 50   65 63 54 56   67 63 55 57   69 66 59 61",
        ("90/10", True): "46 48 38 40   44 44 35 33   61 64 47 51   68 65 57 59   70 65 59 60   73 75 64 67",
        ("80/20", True): "45 45 36 38   43 45 33 32   60 63 47 50   66 64 55 57   68 66 57 58   71 73 64 66",
    }.items()
}
