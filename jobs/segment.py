"""spark-submit --jars "$(cezij jars)" jobs/segment.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["segment", *sys.argv[1:]])
