"""Speed and memory, beside the peers. Run them all with `make benchmark`."""
