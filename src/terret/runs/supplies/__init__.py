"""What a resource in a cluster names, and the gateway has to fetch for it: a workspace, keys and a script."""
