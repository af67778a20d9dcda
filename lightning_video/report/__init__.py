"""A run's figures, as one HTML page."""
