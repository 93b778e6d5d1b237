"""spark-submit --jars "$(cezij jars)" jobs/run.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
