"""spark-submit --jars "$(cezij jars)" jobs/fit.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["fit", *sys.argv[1:]])
