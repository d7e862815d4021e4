"""What runs in a pod, and what both ends of its link share. It imports only the standard library."""
