"""The jobs that make a model: train, import and revise."""
