"""Runs a file by a relative path, and then leaves its directory."""

import os
import pathlib
import runpy

os.mkdir("job")
os.chdir("job")
pathlib.Path("step.py").write_text("from toolkit import burn\n\nburn(0.2)\n")
runpy.run_path("step.py")
os.chdir("/")
