# SPDX-License-Identifier: GPL-2.0
"""Tests that act on whole guests.

After each test_* function, the runner kills all jobs and reloads the module. The function
must undo any other change to the lab. A file may set GUESTS to the number of guests that it
needs, and JOINED_RAILS to True if its rails must be one fabric.
"""
