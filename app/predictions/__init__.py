"""Answers from stored models."""
