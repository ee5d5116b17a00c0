"""The blend: a table of component predictors, tuned and stacked on validation data."""
