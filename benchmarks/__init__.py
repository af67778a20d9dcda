"""Times lightning-video beside its peers. Run ``make bench``."""
