"""The native part of a trace: `recorder.c`, which the driver injects into each process that uses CUDA."""
