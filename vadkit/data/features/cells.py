"""What a cell of the grid holds for one step. Speeds are in picture heights a second, x right and y down."""

STEP_SECONDS = 0.4

MOVING = 0  # the share of the cell that was followed from frame to frame
SPEED = 1  # of those movers, times MOVING / (MOVING + FEW_MOVERS), so that a few noisy pixels count for little
VELOCITY = slice(2, 4)  # their mean (x, y), drawn towards 0 likewise
DIRECTIONS = slice(4, 12)  # MOVING, split by heading: right, down and right, down, and on round the clock
CHANGED = 12  # the share that changed, followed or not, other than by light, noise or the camera's motion
FLICKER = 13  # the mean change of raw brightness between frames, in levels of 255; 0 on a frozen picture
CAMERA_SPEED = 14  # the same in every cell, and already subtracted from the speeds above
MOTION = slice(0, 15)

GREY = slice(15, 31)  # brightness from 0 to 1, in 4 × 4 parts, row by row
DETAIL = slice(31, 35)  # fine contrast on the same scale, in 2 × 2 parts
COLOUR = slice(35, 37)  # red and blue, each less the brightness
MEASURED_DIM = 37

LOOK = slice(MEASURED_DIM, MEASURED_DIM + 8)  # from a pretrained network, in the first version of the steps alone
CELL_DIM = LOOK.stop

FEW_MOVERS = 0.15
GREY_PARTS, DETAIL_PARTS = 4, 2
