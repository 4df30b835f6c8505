"""Validated settings."""

from sparkml_axnn.config.loading import ConfigSource, load_config, load_revision
from sparkml_axnn.config.sections import Config

__all__ = ["Config", "ConfigSource", "load_config", "load_revision"]
