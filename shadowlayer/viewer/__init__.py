"""What a viewer needs that is not about any one viewer. Viewers import it through `shadowlayer.viewer_api`."""
