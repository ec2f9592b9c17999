"""Shapley values: a row's output, shared out among the table's columns."""
