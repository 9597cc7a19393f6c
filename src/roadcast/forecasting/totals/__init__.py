"""Forecasts added up over whole days and groups of sensors, each with an interval of its own.

groups      which sensors belong together
periods     which slots belong together
plan        what was asked for, and whether the readings add up or average
rehearsal   a simple forecast, tried on each day of the last eight weeks
coherence   how far errors cancel in a total, judged from that rehearsal
so_far      the readings of a day that has begun, with their gaps filled
adding      a block's totals and their intervals, as the long table
"""
