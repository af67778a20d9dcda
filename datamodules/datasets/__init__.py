"""One module per dataset. Each says only where its videos and labels are."""
