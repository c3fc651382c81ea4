"""From frames to what a store holds for a fixed camera.

In a decoder's process, `steps` cuts the frames into steps and fills the cells of `grid` with their `motion`, once
`precipitation` has taken out snow and rain and `steadying` has undone the light and the camera's own movement. `tracks`
follows the things in the `foreground`, and `looks` chooses which of them the network sees. `backbones` hands all that
to `vadkit.extract`.
"""
