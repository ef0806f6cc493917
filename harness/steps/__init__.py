"""The steps of a strategy's pipeline.

Exported models name the classes here and in `harness.models`, so their paths and fitted attributes
are part of the export format.
"""
