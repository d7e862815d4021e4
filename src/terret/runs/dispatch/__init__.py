"""The user's side of a run on a cluster: planning it, packing it and handing it over."""
