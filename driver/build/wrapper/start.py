"""The script `start.py PLAN COMMAND`. Python compiles a script at every start, so the work is in modules."""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.rsplit("/", 2)[0])
    __import__("wrapper.server").server.main(*sys.argv[1:])
