"""Figures, tables and the page, all made from the result tables and from no model."""
