import sys

try:
    from improve_suite.cli import main

    sys.exit(main())
except KeyboardInterrupt:  # while it loads
    sys.exit(130)
