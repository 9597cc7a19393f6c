"""Climatology-anchored residual learning: a learned blend of two anchors, under any backbone."""
