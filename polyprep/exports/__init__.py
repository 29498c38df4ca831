"""What other tools read: the OutfitTransformer layout, written images and the dataset card."""
