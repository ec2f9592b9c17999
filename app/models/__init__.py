"""Stored models, with their versions and aliases."""
