"""Designs and plans: drafted by one agent, critiqued by another, and approved by a person."""
