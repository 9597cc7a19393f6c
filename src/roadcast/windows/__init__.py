"""What a model sees: windows of readings beside their anchors, for training and inference alike."""
