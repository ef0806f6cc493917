from harness.steps.prepare import NumericEncoder, gather, number_columns

__all__ = ["NumericEncoder", "gather", "number_columns"]
