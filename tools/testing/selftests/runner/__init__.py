# SPDX-License-Identifier: GPL-2.0
"""Finds the tests, runs them in the lab and counts the results."""
