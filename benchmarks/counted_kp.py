"""`kp`, which then also prints how many tokens the default model encoded and whether torch or Dagster was imported."""

import json
import sys

from knowledge_pipeline.cli import main

if __name__ == "__main__":
    try:
        main()
    finally:
        dense = sys.modules.get("knowledge_pipeline.embedding.dense")
        tokens = sum(encoder.tokens_encoded for encoder in dense._encoders.values()) if dense else 0
        print(
            json.dumps({"tokens": tokens, "imported": [name for name in ("torch", "dagster") if name in sys.modules]})
        )
