"""What Terret installs and runs in a cluster: the controller and the gateway."""
