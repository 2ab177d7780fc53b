"""`numpy.lib.stride_tricks` for CLArrays. The results are views of device memory."""

import numpy as np

from ..api.namespace import numpy_name

as_strided = numpy_name("as_strided", np.lib.stride_tricks)
sliding_window_view = numpy_name("sliding_window_view", np.lib.stride_tricks)
