"""Showing that changed tests go red on the old source and green on the new one. No model takes part."""
