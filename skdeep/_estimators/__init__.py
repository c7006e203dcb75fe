"""The estimators: their parameters, validation and documentation."""
