"""Compiled free runs of linear models. An edit in this folder compiles them anew."""
