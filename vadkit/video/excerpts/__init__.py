"""The one writer of excerpts and stills.

`output` holds the encoder, the muxer of copied packets and the drawing of a still. The others choose what to give it:
`previews` for the pages and `mp4` for handing over, both from video files, and `packet_buffer` from a camera.
"""
