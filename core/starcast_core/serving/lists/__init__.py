"""From a request to its list, in the order that `making.py` calls the steps.

conditions > selection > ranking > fatigue > arranging > items
"""
