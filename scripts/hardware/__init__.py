"""The code behind scripts/gpu-check, scripts/bench and scripts/storm."""
