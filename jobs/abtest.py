"""spark-submit --jars "$(cezij jars)" jobs/abtest.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["abtest", *sys.argv[1:]])
