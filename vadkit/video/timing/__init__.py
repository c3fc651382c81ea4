"""When each decoded frame is shown, whatever damage and wrong timestamps lie around it.

`clock` gives the frames their times. It asks `strays` and `read_ahead` which timestamps are wrong, and `losses` and
`holes` which frames damage has taken. `frame_times` sums the result up for the video's description.
"""
