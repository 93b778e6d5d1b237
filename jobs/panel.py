"""spark-submit --jars "$(cezij jars)" jobs/panel.py CONFIG"""

import sys

from cezij_core.cli import main

if __name__ == "__main__":
    main(["panel", *sys.argv[1:]])
