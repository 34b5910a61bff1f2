import threading

import pytest


@pytest.fixture
def torch():
    import torch

    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    yield torch
    torch.set_num_threads(usual)


def test_threads_get_even_shares_work_alone_and_leave_other_threads_as_they_were(torch):
    from knowledge_pipeline.background import in_background
    from knowledge_pipeline.embedding.modernbert.threads import Threads

    together = threading.Barrier(3, timeout=60)

    def run(share):
        together.wait()
        return [(text[0], sum(map(len, share)), torch.get_num_threads()) for text in share]

    texts = [[number] * length for number, length in enumerate([100, 300, 100, 200, 100, 100])]
    assert Threads().map(run, texts) == [(number, 300, 1) for number in range(6)]
    assert (torch.get_num_threads(), in_background(torch.get_num_threads).result()) == (3, 3)
    assert Threads().map(lambda share: [len(share)] * len(share), [[1], [2, 2]]) == [2, 2]
