"""A small library whose sentences have words of their own, with questions on it and a model that gives noise."""

import json
import random

from knowledge_pipeline.api.questions import add_questions, questions_in
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline_tests.installation import work_off

TOPICS = ("pump", "valve", "winch", "boiler")


def sentence(topic, number):
    words = " ".join(f"{word}{topic}{number}" for word in ("red", "tall", "old", "wet", "slow"))
    return f"The {words} is checked."


def text(topic, paragraphs=4):
    return "\n\n".join(" ".join(sentence(topic, 4 * p + s) for s in range(4)) for p in range(paragraphs))


FILES = {f"{topic}.md": text(topic) for topic in TOPICS}
QUESTIONS = [
    {"query": f"red{topic}{n} wet{topic}{n} slow{topic}{n}", "document": f"{topic}.md", "answer": f"old{topic}{n} "}
    for topic in TOPICS
    for n in (1, 6, 11)
]


def keep(store, records):
    return add_questions(store, "default", questions_in(store, records))


def refresh(store):
    request_refresh(store, "default")
    return work_off(store)


def noise(vectors):
    """Give each text a random vector, and always the same one."""
    dice = (random.Random(json.dumps(vector)) for vector in vectors)
    return [[each.gauss(0, 1) for _ in vectors[0]] for each in dice]
