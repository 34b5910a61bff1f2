"""Small labelled sets in BEIR's layout."""

import json

from knowledge_pipeline_tests.installation import write


def jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def beir(folder, corpus, questions):
    """`questions` has each one's document, and the words in it that answer, if they are marked."""
    qrels, spans = "query-id\tcorpus-id\tscore\n", []
    for number, (document, *answers) in enumerate(questions.values()):
        qrels += f"q{number}\t{document}\t1\n"
        for answer in answers:
            start = corpus[document].index(answer)
            place = {"start": start, "end": start + len(answer), "text": answer}
            spans.append({"query-id": f"q{number}", "corpus-id": document, **place})
    files = {
        "corpus.jsonl": jsonl(*({"_id": name, "title": "", "text": text} for name, text in corpus.items())),
        "queries.jsonl": jsonl(*({"_id": f"q{number}", "text": text} for number, text in enumerate(questions))),
        "qrels.tsv": qrels,
    }
    return write(folder, files | ({"spans.jsonl": jsonl(*spans)} if spans else {}))
