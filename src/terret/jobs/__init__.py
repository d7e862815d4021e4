"""Commands that run as jobs: the raw log stays on disk, and the caller gets a summary."""
