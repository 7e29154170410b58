import sys

from improve import main

sys.exit(main())
