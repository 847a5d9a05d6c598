"""Budgets: `quick` tests the code, `standard` is the published run, and `paper` has the papers' full sizes."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.neighbors import KNeighborsClassifier
lazy from sklearn.tree import DecisionTreeClassifier

from mutstudy.errors import InputError
lazy from mutstudy.models.baselines import Boosting, DeepNetwork, Svm
lazy from mutstudy.models.ensemble import Ensemble
lazy from mutstudy.models.gene_matrix_classifier import GeneMatrixClassifier
lazy from mutstudy.models.spinn import Spinn
lazy from mutstudy.models.transformer import Transformer

type Settings = dict[str, Any]  # constructor arguments; for a gene matrix model, a list is a grid to search

# The gene matrix models, by name, with their display names.
GENE_MODELS = {
    "decision_tree": "Decision tree",
    "nearest_neighbours": "k-nearest neighbours",
    "svm": "SVM",
    "linear_svm": "SVM, linear kernel",
    "xgboost": "XGBoost",
    "deep_network": "Deep network",
    "logistic_regression": "Logistic regression",
    "spinn": "SPINN",
}
MODEL_NAMES = ("transformer", "ensemble", "multistudy_ensemble", *GENE_MODELS)


def _declare_field(title: str, default: Any) -> Any:
    return field(default_factory=lambda: default, metadata={"title": title})


def _get_constructor(name: str) -> Callable[..., Any]:
    if name.endswith("ensemble"):
        return Ensemble
    return {
        "transformer": Transformer,
        "decision_tree": partial(DecisionTreeClassifier, max_depth=50, min_samples_split=20),
        "nearest_neighbours": KNeighborsClassifier,
        "svm": Svm,
        "linear_svm": partial(Svm, kernel="linear"),
        "xgboost": Boosting,
        "deep_network": DeepNetwork,
        "logistic_regression": partial(LogisticRegression, max_iter=500),
        "spinn": Spinn,
    }[name]


@dataclass(frozen=True)
class Budget:
    """The amount of compute. The defaults are the `paper` budget; a model's settings override its class's defaults."""

    folds: int = _declare_field("Folds scored, of eight", 8)
    check_folds: int = _declare_field("Folds scored in ablations, variants and controls", 8)
    splits_90: int = _declare_field("90/10 splits", 10)
    splits_80: int = _declare_field("80/20 splits", 10)
    sampling_splits: int = _declare_field("Splits for sampling strategies and SPINN's variants", 10)
    ensemble_splits: int = _declare_field("90/10 splits for the ensemble", 10)
    inner_folds: int = _declare_field("Inner folds scored in a grid search, of ten", 10)
    oversampling_size: int | None = _declare_field("Maximum size of an oversampled type", None)
    transformer: Settings = _declare_field("Transformer", {})
    ablation: Settings = _declare_field("Transformer in the ablation and the shuffled-label control", {})
    spinn: Settings = _declare_field("SPINN", {"group": [0.1, 0.3, 1.0, 3.0, 10.0]})
    deep_network: Settings = _declare_field("Deep network", {"learning_rate": [0.001, 0.01, 0.1, 0.2]})
    xgboost: Settings = _declare_field("XGBoost", {})
    logistic_regression: Settings = _declare_field("Logistic regression", {"C": [0.01, 0.03, 0.1, 0.3, 1.0, 3.0]})
    ensemble: Settings = _declare_field("Ensemble", {})
    multistudy_ensemble: Settings = _declare_field("Multi-study ensemble", {})

    def build_model(self, name: str, seed: int, /, **settings: Any) -> Any:
        """Build the model `name` of `MODEL_NAMES`, with `settings` overriding the budget's.

        A name or setting that does not exist raises InputError.
        """
        if name not in MODEL_NAMES:
            raise InputError(f"there is no model {name!r}; the models are {', '.join(MODEL_NAMES)}")
        model = _get_constructor(name)()
        defaults = model.get_params()
        if unknown := sorted(set(settings) - set(defaults)):
            raise InputError(f"{name} has no hyperparameter {unknown[0]!r}; it has {', '.join(defaults)}")
        settings = (
            {key: seed for key in ("seed", "random_state") if key in defaults} | vars(self).get(name, {}) | settings
        )
        # YAML has no tuples, so a list is a tuple where the default is one.
        settings = {key: tuple(v) if isinstance(defaults[key], tuple) else v for key, v in settings.items()}
        if name not in GENE_MODELS:
            return model.set_params(**settings)
        grid = {key: settings.pop(key) for key in list(settings) if isinstance(settings[key], list)}
        return GeneMatrixClassifier(model.set_params(**settings), grid or None, inner_folds=self.inner_folds, seed=seed)

    def list_departures(self, *names: str) -> dict[str, tuple[str, str]]:
        """Return the title, the value and the `paper` budget's value of each of the fields `names` that differs."""

        def format_value(value: Any) -> str:
            if isinstance(value, dict):
                return ", ".join(f"{key}={part}" for key, part in value.items()) or "full size"
            return str(value or "none")

        pairs = {
            f.metadata["title"]: (vars(self)[f.name], vars(Budget())[f.name]) for f in fields(self) if f.name in names
        }
        return {title: (format_value(own), format_value(full)) for title, (own, full) in pairs.items() if own != full}


BUDGETS = {
    "quick": Budget(
        folds=2,
        check_folds=1,
        splits_90=2,
        splits_80=1,
        sampling_splits=1,
        ensemble_splits=1,
        inner_folds=1,
        oversampling_size=40,
        transformer={"width": 16, "layers": 1, "heads": 2, "epochs": 8, "batch_size": 32, "learning_rate": 0.01},
        ablation={"max_tokens": 32, "epochs": 4},
        spinn={"hidden": (32,), "group": 1.0, "warm_start": 0.7, "steps": 80, "learning_rate": 0.02, "gene_rate": 0.1},
        deep_network={"hidden": (32, 32, 32, 32), "epochs": 8, "learning_rate": 0.01},
        xgboost={"trees": 10, "depth": 3, "learning_rate": 0.3, "genes": 100},
        logistic_regression={"C": 0.3, "tol": 0.01},
        ensemble={"width": 48, "epochs": 12, "batch_size": 64},
        multistudy_ensemble={"width": 48, "epochs": 12, "batch_size": 64},
    ),
    "standard": Budget(
        check_folds=1,
        splits_90=3,
        splits_80=1,
        sampling_splits=1,
        ensemble_splits=1,
        inner_folds=1,
        oversampling_size=400,
        ablation={"max_tokens": 128, "epochs": 8},
        # Chosen on a validation split of the first 90/10 split's training patients.
        spinn={"hidden": (256,), "group": 2.5, "ridge": 5.0, "warm_start": 0.7, "max_new_genes": 3000}
        | {"learning_rate": 0.003, "gene_rate": 0.01},
        deep_network={"hidden": (256, 256, 256, 256), "epochs": 15, "learning_rate": 0.001},
        xgboost={"trees": 100, "depth": 6, "learning_rate": 0.2, "genes": 3000, "column_fraction": 0.3},
        logistic_regression={"C": 0.3},
        ensemble={"replicate_count": 2},
    ),
    "paper": Budget(),
}
