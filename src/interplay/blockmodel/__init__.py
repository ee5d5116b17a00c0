"""IMMSBM and MMSBM: the kernel, the EM loop, restarts and the choice of cluster count."""
