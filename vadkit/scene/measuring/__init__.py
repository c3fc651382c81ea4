"""From frames to what a store holds for a fixed camera.

In a decoder's process, `steps` cuts the frames into steps and fills the cells of `grid` with their `motion`, once
`steadying` has undone the light and the camera's own movement. `backbones` hands that to `vadkit.extract`.
"""
