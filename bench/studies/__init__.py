"""Simulation studies, each run as `python -m bench.studies.NAME`."""
