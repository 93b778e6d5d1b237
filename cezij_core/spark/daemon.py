"""The parent of Spark's Python workers in local mode: PySpark's own, made cheaper per task.

Libraries are imported once, before the workers fork, and are hidden from the garbage collection
that follows every task. PySpark comes from its installed package, which is compiled already.
"""

import gc
import sys
from importlib import import_module

if __name__ == "__main__":
    sys.path.sort(key=lambda entry: entry.endswith((".zip", ".jar")))
    gc.disable()
    for module in ("pyspark.worker", "pyarrow", "cezij_core.frames.fit.local"):
        import_module(module)
    import_module("numba.core.registry").cpu_target.target_context.refresh()  # as any kernel would
    gc.freeze()
    gc.enable()
    import_module("pyspark.daemon").manager()
