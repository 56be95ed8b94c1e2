"""What the `slicer-core` wheel lacks of the 3D Slicer application: Qt bindings, a window and a few Python modules.

The scene, its nodes, the module logics, the views' displayable managers and their mouse handling are Slicer's own.
"""
