"""spark-submit --jars "$(cezij jars)" jobs/evaluate.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
