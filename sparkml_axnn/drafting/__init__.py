"""The `init` job: look at a user's data, and draft a config for it."""
