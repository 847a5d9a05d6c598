"""The models, as scikit-learn estimators, and the networks inside them."""
