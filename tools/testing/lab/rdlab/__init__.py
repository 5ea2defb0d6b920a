# SPDX-License-Identifier: GPL-2.0
"""Emulated hosts, joined by software RDMA. See Documentation/testing.rst."""

from .config import CHECKOUT, Config, LabError, address4, address6
from .guest import Guest
from .job import Job
from .lab import Lab

__all__ = ["CHECKOUT", "Config", "Guest", "Job", "Lab", "LabError", "address4", "address6"]
