#!/usr/bin/env python3
"""`sai boundary`, for CI and hooks: `scripts/boundary_check.py [PATH] [--staged] [--json]`."""

import sys

from sai.cli import main

if __name__ == "__main__":
    main(["boundary", *sys.argv[1:]])
