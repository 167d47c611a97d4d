"""Count cyclic garbage in a child process, which excludes the threads of other tests."""

import subprocess
import sys

from tests.support import ROOT

SCRIPT_TEMPLATE = """
import gc
{setup}
{statement}  # completes the lazy imports
gc.collect()
gc.disable()
{statement}
print(gc.collect())
"""


def count_cyclic_garbage(setup, statement):
    """Return the number of objects that `statement` leaves in reference cycles."""
    script = SCRIPT_TEMPLATE.format(setup=setup, statement=statement)
    return int(subprocess.check_output([sys.executable, "-"], input=script.encode(), cwd=ROOT))
