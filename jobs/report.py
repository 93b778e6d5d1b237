"""spark-submit --jars "$(cezij jars)" jobs/report.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
