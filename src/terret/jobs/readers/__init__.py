"""One reader for each tool's text output. `terret.jobs.scanning` defines what a reader is."""
