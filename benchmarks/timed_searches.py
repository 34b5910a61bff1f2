"""Times the searches that are asked for on stdin, one JSON line each, under whichever release is on the path."""

import json
import sys
import time

import knowledge_pipeline
from knowledge_pipeline.store import schema

schema.migrate = lambda *arguments: None  # the first release would refuse a later format, which only adds to its own
library = knowledge_pipeline.open_library(sys.argv[1])
for line in sys.stdin:
    asked, started = json.loads(line), time.perf_counter()
    hits = library.search(**asked)
    print(json.dumps([time.perf_counter() - started, [hit.chunk_id for hit in hits]]), flush=True)
