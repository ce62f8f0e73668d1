"""Run the benchmarks: python -m benchmarks [NAME ...]. Keep the machine otherwise idle."""

import sys
from importlib import import_module

from .timing import describe_machine

NAMES = ["startup", "fitting", "streams", "prediction", "inference", "large", "everything"]

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from {', '.join(NAMES)}.")
    describe_machine()
    for name in sys.argv[1:] or NAMES:
        import_module(f"benchmarks.{name}").main()
