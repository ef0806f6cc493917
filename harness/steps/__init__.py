"""The steps of a strategy's pipeline, and how it is fitted. They never parse text.

Exported models are pickles that name the classes here and in `harness.models`, so their paths and
fitted attributes are part of the export format.
"""
