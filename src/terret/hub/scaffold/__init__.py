"""Making a hub or a spoke out of what a repository really has."""
