"""What `madgp bench` and `madgp reproduce` measure."""
