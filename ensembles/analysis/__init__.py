"""Judging and explaining fitted models."""
