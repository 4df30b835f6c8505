"""What is saved: encoder, predictor, reference and codes."""

from sparkml_axnn.bundle.contents import Bundle, to_score

__all__ = ["Bundle", "to_score"]
