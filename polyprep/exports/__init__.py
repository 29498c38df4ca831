"""What other tools read: the layouts of other public code, written images and the dataset card."""
