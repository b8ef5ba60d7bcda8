"""Tiles on demand, and the viewer."""
