"""The one decoder, channel statistics and normalisation."""
