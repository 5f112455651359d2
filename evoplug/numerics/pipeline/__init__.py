"""numba's compiler, arranged so that a first run waits less for it.

This leans on numba's internals, so `compiling` uses it only with versions that it was tested on.
"""
