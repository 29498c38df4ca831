# The best figures on a catalogue with photos, for far more time in `embed`. SigLIP also gives photos a style.
image_encoder: google/siglip-base-patch16-224
more_image_encoders: [facebook/dinov2-small, timm/resnet18.tv_in1k]
style_networks: 16
epochs: 20
batch_size: 128
patience: null
