"""The agents that Terret can run, and the drivers that speak to them."""
