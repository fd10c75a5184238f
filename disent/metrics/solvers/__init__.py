"""The estimators and fitted models that metrics share."""
