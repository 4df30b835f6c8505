"""Reading users' data, and publishing outputs."""
