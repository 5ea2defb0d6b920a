# SPDX-License-Identifier: GPL-2.0
"""Measurements for the manual. They depend on the machine, so they have no thresholds."""
