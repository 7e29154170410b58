import sys

try:
    from .cli import main

    sys.exit(main())
except KeyboardInterrupt:  # while it loads
    sys.exit(130)
