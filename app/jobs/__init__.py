"""Requests to train, from submission to a model or a failure."""
