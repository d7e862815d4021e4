"""The agents that Terret can run, and the driver that speaks to them."""
