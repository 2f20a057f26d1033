"""Timings and simulation studies. `python -m bench` runs the timings."""
