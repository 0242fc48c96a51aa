"""What gpulane.signal and gpulane.ndimage share."""
