"""From contributions to the reasons that a customer reads."""
