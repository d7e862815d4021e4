"""Building Terret's container image from this machine's own files, with no Docker and no registry."""
