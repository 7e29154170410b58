"""Print the CPU milliseconds that dedupe takes on 4,000 numbers."""

import random
import time

from dedupe import dedupe

items = random.Random(0).choices(range(3000), k=4000)
start = time.process_time()
dedupe(items)
print(f"{1000 * (time.process_time() - start):.3f} ms")
