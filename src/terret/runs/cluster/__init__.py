"""What passes between a user and a cluster's gateway: the upload, the events, and the work that comes back."""
