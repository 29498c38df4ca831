"""The OutfitTransformer: loss, fitting, evaluation, scoring and style."""
