"""Runs W&B sweep files without a server."""
