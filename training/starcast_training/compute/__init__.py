"""Where the work runs: threads or Ray, within the memory there is, in compiled kernels."""
