"""What a user of each peer would write for the nightly job."""
