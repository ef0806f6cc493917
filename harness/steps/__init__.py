"""The steps of a strategy's pipeline. They take typed frames, and never parse text.

Exported models name the classes here and in `harness.models`, so their paths and fitted attributes
are part of the export format.
"""
