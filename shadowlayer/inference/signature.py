"""What every layer network takes and gives, in torch and in ONNX alike.

`image` is float32 (slices, 1, rows, columns) from 0 to 1, with rows and columns multiples of `SIZE_MULTIPLE`.
`pred` is (slices, 6, rows, columns) of probabilities:

    0       no contact, the same all down a column
    1 to 4  each layer, given contact; they sum to 1
    5       fibroglandular tissue, if the pixel lies in layer 2

Channels k + 1 to 4, summed, are the cumulative distribution of boundary k's depth down a column. What it lacks
of 1 in the last row is the chance that the boundary lies below the scan.
"""

from collections.abc import Callable

import numpy as np

SIZE_MULTIPLE = 32
NO_CONTACT, FIBROGLANDULAR = 0, 5

Predict = Callable[[np.ndarray], np.ndarray]
