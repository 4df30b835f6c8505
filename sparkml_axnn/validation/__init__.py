"""The figures and findings of the validation report and of monitoring."""
