"""What `terret check` looks for. `run.check_repository` is the way in."""
