"""The environments, a file each."""
