"""Usage: time_python.py RUN_COUNT MODULE...

Prints the fastest time in seconds of `spirula.optimize` on each module.
"""

import sys
import timeit
from functools import partial
from pathlib import Path

import spirula

for path in sys.argv[2:]:
    print(min(timeit.repeat(partial(spirula.optimize, Path(path).read_bytes()), repeat=int(sys.argv[1]), number=1)))
