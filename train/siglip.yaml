# Image features that share a space with text, so photos alone have a style. Any CLIP model fits here too.
image_encoder: google/siglip-base-patch16-224
