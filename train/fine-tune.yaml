# Trains ResNet-18 too, from the image shards, as the original OutfitTransformer does. Use a GPU.
fine_tune: true
encoder_learning_rate: 2.0e-5
