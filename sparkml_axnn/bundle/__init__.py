"""What is saved: encoder, predictor, reference and codes."""

from sparkml_axnn.bundle.contents import Bundle

__all__ = ["Bundle"]
