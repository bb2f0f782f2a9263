"""Python loads this at its start, because this folder is first in PYTHONPATH.

Any Python that a check starts reads this file, so it keeps to what Python 2 can parse.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))

if sys.version_info >= (3, 7):
    from _agentloop import start

    start.attend()

# Leave no trace on the path, and load the module of this name that this one has hidden.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    sys.modules["sitecustomize"] = this
    if "sitecustomize" not in str(error):
        raise
