"""spark-submit --jars "$(cezij jars)" jobs/forecast.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["forecast", *sys.argv[1:]])
