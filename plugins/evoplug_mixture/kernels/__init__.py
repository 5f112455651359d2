"""Compiled code, which takes plain arrays.

It imports nothing else of the plugin, since a kernel's cache follows only this folder and
`evoplug.numerics`.
"""
