from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from knowledge_pipeline.embedding import visual
from knowledge_pipeline.embedding.hardware import Hardware
from knowledge_pipeline.embedding.visual import VisualEncoder, max_sim, visual_by_default, visual_encoder
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import Settings

pytest.importorskip("colpali_engine")


def page(text, mode="RGB"):
    image = Image.new(mode, (420, 594), "white")
    ImageDraw.Draw(image).text((30, 60), text, fill="black", font_size=48)
    return image


@pytest.fixture
def encoder(visual_model):
    return visual_encoder(Settings(visual_model=str(visual_model)))


def test_a_page_and_a_query_are_unit_rows_of_128_dimensions(encoder):
    for vectors in (encoder.encode_page(page("Invoice", mode="L")), encoder.encode_query("发票 <image> total")):
        assert vectors.dtype == np.float32
        assert vectors.shape[0] > 10
        assert vectors.shape[1] == 128
        assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)


def test_max_sim_agrees_with_the_scorer_of_colpali_engine(encoder):
    import torch
    from colpali_engine.models import ColIdefics3Processor

    queries = [encoder.encode_query(text) for text in ("invoice", "休假制度 of the company")]
    pages = [encoder.encode_page(page(text)) for text in ("Invoice", "Leave\npolicy")]
    theirs = ColIdefics3Processor.score_multi_vector([*map(torch.tensor, queries)], [*map(torch.tensor, pages)])
    ours = np.array([[max_sim(query, vectors) for vectors in pages] for query in queries])
    assert ours == pytest.approx(theirs.numpy(), abs=1e-4)
    assert abs(ours[0, 0] - ours[0, 1]) > 1e-3


def test_a_model_with_no_trained_head_is_refused(headless_visual_model):
    with pytest.raises(IngestError, match=r"has no trained linear\..*KP_VISUAL_MODEL") as caught:
        VisualEncoder(str(headless_visual_model), Hardware()).encode_query("invoice")
    assert (caught.value.code, caught.value.retryable) == (ErrorCode.MODEL_UNAVAILABLE, False)


def test_an_adapter_is_laid_over_the_base_that_it_names(visual_model, tmp_path):
    from colpali_engine.models import ColIdefics3, ColIdefics3Processor
    from peft import LoraConfig, get_peft_model

    adapter = tmp_path / "adapter"
    lora = LoraConfig(target_modules=["q_proj", "linear"], init_lora_weights=False, lora_alpha=64)
    tuned = get_peft_model(ColIdefics3.from_pretrained(visual_model).float(), lora).eval()
    tuned.save_pretrained(adapter)
    processor = ColIdefics3Processor.from_pretrained(visual_model)
    processor.save_pretrained(adapter)
    expected = tuned(**processor.process_queries(["invoice"]))[0].detach().numpy()

    vectors = VisualEncoder(str(adapter), Hardware()).encode_query("invoice")

    assert (vectors * expected).sum(axis=1).min() > 0.98


def test_a_model_of_another_kind_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(IngestError, match="its type is bert") as caught:
        VisualEncoder(str(tmp_path), Hardware()).encode_query("invoice")
    assert (caught.value.code, caught.value.retryable) == (ErrorCode.MODEL_UNAVAILABLE, False)


def test_without_the_extra_it_is_off_and_says_how_to_install(monkeypatch):
    monkeypatch.setattr(visual, "find_spec", lambda name: None)
    assert not visual_by_default(Settings())
    with pytest.raises(IngestError, match="needs the `visual` extra"):
        VisualEncoder("vidore/colSmol-256M", Hardware()).encode_query("invoice")


def test_it_is_off_by_default_where_the_processor_is_asked_for_beside_a_gpu(monkeypatch):
    monkeypatch.setattr("knowledge_pipeline.embedding.hardware.GPU_DEVICE_FILES", ["/"])
    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda check_available: SimpleNamespace(type="cuda"))
    assert visual_by_default(Settings())
    assert not visual_by_default(Settings(device="cpu"))
