"""The networks, transforms, losses, inferers and metrics that the ShadowLayer bundle's configs name."""
