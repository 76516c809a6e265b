"""The code behind scripts/gpu-check and scripts/bench."""
