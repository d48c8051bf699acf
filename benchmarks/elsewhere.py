"""Peers that run in another process, which already holds the data, so that only the call is timed.

Asking costs some microseconds. The result is fetched when it is compared.
"""

import os
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path

import numpy as np
import pytest


class _Remote:
    """`command` runs each line that it reads, and answers "done"."""

    def __init__(self, command, call, write_result):
        self._call, self._write_result = call, write_result
        self._folder = tempfile.TemporaryDirectory()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(command, cwd=self._folder.name, env=one_thread, **pipes)
        weakref.finalize(self, self._process.communicate)

    def _ran(self, line):
        print(line, file=self._process.stdin)
        return self._process.stdout.readline() == "done\n"

    def __call__(self):
        assert self._ran(self._call)
        return self

    def __array__(self, dtype=None, copy=None):
        assert self._ran(self._write_result)
        return np.fromfile(Path(self._folder.name, "result"))


class InR(_Remote):
    """`result` is an expression in r, the value of `call`."""

    def __init__(self, call, result, package="stats", **columns):
        if not shutil.which("Rscript"):
            pytest.skip("R is not installed")
        serve = 'input <- file("stdin", "r"); while (length(line <- readLines(input, 1))) {'
        serve += ' eval(parse(text = line)); cat("done\\n"); flush(stdout()) }'
        write = f'writeBin(as.double({result}), "result")'
        super().__init__(["Rscript", "-e", serve], f"r <- {call}", write)
        if not self._ran(f"suppressMessages(library({package}))"):
            pytest.skip(f"R's {package} is not installed")
        for name, values in columns.items():
            np.asarray(values, float).tofile(Path(self._folder.name, name))
            assert self._ran(f'{name} <- readBin("{name}", "double", {len(values)})')


class InOlderPython(_Remote):
    """The same for a package that has no build for our Python, in the one named by PEER_PYTHON."""

    def __init__(self, call, result, package, setup="pass", **arrays):
        if not (python := os.environ.get("PEER_PYTHON")):
            pytest.skip(f"PEER_PYTHON does not name a Python that has {package}")
        serve = "import sys, numpy as np\nfor line in sys.stdin: exec(line); print('done')"
        super().__init__([python, "-uc", serve], f"r = {call}", f"({result}).tofile('result')")
        if not self._ran(f"import {package}"):
            pytest.skip(f"PEER_PYTHON has no {package}")
        for name, values in arrays.items():
            np.save(Path(self._folder.name, name), values)
            assert self._ran(f"{name} = np.load('{name}.npy')")
        assert self._ran(setup)
