"""What every layer network takes and gives, in torch and in ONNX alike.

`image` is float32 (slices, 1, rows, lines) from 0 to 1, with rows and scan lines multiples of `SIZE_MULTIPLE`.
`pred` is (slices, channels, rows, lines) of probabilities. Version 1 has the first six channels, and version 2 all:

    0       no contact, the same all down a scan line
    1 to 4  each layer, given contact; they sum to 1
    5       fibroglandular tissue, if the pixel lies in layer 2
    6       the pixel lies beneath the skin's surface
    7       an implant lies under the third boundary, the same all down a scan line

Channels k + 1 to 4, summed, are the cumulative distribution of boundary k's depth down a scan line. What it lacks
of 1 in the last row is the chance that the boundary lies below the scan.
"""

from collections.abc import Callable

import numpy as np

SIZE_MULTIPLE = 32
NO_CONTACT = 0
FIBROGLANDULAR = 5
BENEATH_SKIN = 6
IMPLANT = 7

Predict = Callable[[np.ndarray], np.ndarray]
