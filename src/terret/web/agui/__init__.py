"""The AG-UI endpoint: each request is one run of the pipeline."""
